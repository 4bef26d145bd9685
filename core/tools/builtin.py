"""The tools that come with Perdure."""

from .artifacts import DELETE_FILE, WRITE_CHART, WRITE_TABLE
from .email import SEND_EMAIL
from .http import HTTP_REQUEST
from .lookups import FIND, PYTHON, QUERY, READ
from .wait import WAIT
from .web import WEB_FETCH, WEB_SEARCH
from .write_file import WRITE_FILE
from .write_rows import WRITE_ROWS

BUILTIN = (
    WRITE_TABLE, WRITE_FILE, WRITE_CHART, DELETE_FILE, READ, FIND, QUERY, PYTHON,
    WEB_SEARCH, WEB_FETCH, HTTP_REQUEST, SEND_EMAIL, WAIT, WRITE_ROWS,
)  # fmt: skip
