"""What a new user does with the panel. Each scenario starts from an empty scene."""

from scenarios import everyday as everyday
from scenarios import measuring as measuring
from scenarios import procedures as procedures
from scenarios import review as review
from scenarios._shared import ALL as ALL
