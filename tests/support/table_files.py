import io

from perdure.core.exports.table_files import write_table


def table_bytes(name, columns, rows):
    file = io.BytesIO()
    write_table(name, columns, rows, file)
    return file.getvalue()
