"""Text as editors save it: UTF-8 with or without a BOM, UTF-16 with one, or else Windows' code page."""

import codecs


def decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    data = data.removeprefix(codecs.BOM_UTF8)
    text = data.decode(errors="replace")
    # Beside other characters that did decode, a few bad bytes are damage and not another encoding.
    return data.decode("cp1252", "replace") if "\ufffd" in text and data.decode(errors="ignore").isascii() else text
