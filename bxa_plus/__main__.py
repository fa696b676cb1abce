from bxa_plus.cli import app

app(prog_name="bxa-plus")
