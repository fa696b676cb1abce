"""Problems: responses, Poisson statistics, backgrounds and simulation. Arrays only."""
