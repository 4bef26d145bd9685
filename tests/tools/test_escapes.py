"""A value stays a value, whatever quote marks stand in the comments and strings before it."""

import pytest

from perdure.core.tools.invocation import render_args


def test_a_quote_mark_in_an_sql_comment_opens_no_string():
    sql = "/* each buyer's\nrows */ SELECT {{ v }} -- it's\n, '/*', {{ v }}, '*/'"
    assert render_args("query", {"sql": sql}, {"v": "a b"})["sql"] == sql.replace("{{ v }}", "'a b'")


@pytest.mark.parametrize("before", ['"""\nTwo\nlines.\n"""', "'''It's one.'''", "''"])
def test_a_python_string_ends_where_python_ends_it(before):
    code, names = before + '\nfound = [{{ v }}, """is\n{{ v }}"""]', {}
    exec(render_args("python", {"code": code}, {"v": "1 + 1"})["code"], names)
    assert names["found"] == ["1 + 1", "is\n1 + 1"]
