"""What `airway_mfn` offers to scripts. Its `__all__` lists these names."""

# mypy: implicit-reexport
# ruff: noqa: F401

from airway_mfn._errors import InputError
from airway_mfn._findings import Finding
from airway_mfn.airflow._airflow import Airflow
from airway_mfn.api._comparison import Comparison, compare
from airway_mfn.api._extraction import Extraction
from airway_mfn.api._functions import (
    analyze,
    crossval,
    demo,
    evaluate,
    extract,
    load,
    simulate,
    tissues,
    train,
)
from airway_mfn.api._tissues import Tissues
from airway_mfn.evaluation._metrics import Scores
from airway_mfn.planning._routes import Route
from airway_mfn.tree._branches import Branch, Tree
