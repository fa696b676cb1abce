"""What a result shows only if its model is one of the AGN models."""


class AgnViews:
    def _agn_lines(self) -> list[str]:
        """Further lines of the printed result."""
        return []
