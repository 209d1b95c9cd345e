"""The ways in which editors and spreadsheets save one and the same text."""


def _table(separator, cell="{}", end=""):
    def save(text):
        rows = (separator.join(map(cell.format, line.split())) for line in text.splitlines())
        return "".join(f"{row}{end}\r\n" for row in rows).encode("utf-8-sig")

    return save


EDITORS = {
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "classic mac": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
}
SPREADSHEETS = {
    "quoted commas": _table(",", '"{}"'),
    "semicolons and empty columns": _table(";", end=";;"),
    "tabs": _table("\t", end="\t"),
    "pasted from a page": _table("\xa0", end="\xa0"),
    "pasted and saved as ANSI": lambda text: text.replace(" ", "\xa0").encode("cp1252"),
}
# Each with what its refusal must say.
UNREADABLE = {
    "powershell": (lambda text: text.encode("utf-16"), "UTF-16"),
    "big-endian": (lambda text: f"\ufeff{text}".encode("utf-16-be"), "UTF-16"),
    "workbook": (lambda text: b"PK\x03\x04\x14\x00" + text.encode(), "binary"),
}
