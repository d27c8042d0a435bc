"""`python -m airway_mfn` is the `airway-mfn` command."""

from airway_mfn.cli._main import run

if __name__ == "__main__":
    run()
