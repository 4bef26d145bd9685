import json
import subprocess
import sys

SCRIPT = """
import logging, warnings, structlog
from perdure.app.logs import configure_logs
from perdure.core.spec.settings import Settings

secret = 'sk-"quoted"-secret'
configure_logs(Settings(openai_api_key=secret))
structlog.contextvars.bind_contextvars(thread_id="job")
try:
    raise ValueError(secret)
except ValueError as error:
    structlog.get_logger().exception("ours", error=error, both=(secret, 1))
    logging.getLogger("library").exception("theirs: %s", secret)
warnings.warn(secret)
"""


def test_our_lines_a_librarys_and_warnings_are_json_with_the_thread_id_and_no_secret():
    written = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    lines = written.splitlines()
    assert [json.loads(line)["thread_id"] for line in lines] == ["job"] * 3
    assert all("[secret]" in line and "quoted" not in line for line in lines)
