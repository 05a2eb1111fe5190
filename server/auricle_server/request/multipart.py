"""A multipart body -> its fields, and its files end to end, so that they take one descriptor."""

from dataclasses import dataclass, field

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

_MAX_FIELDS, _FIELD_BYTES = 16, 2**14


@dataclass
class Part:
    start: int  # among the bytes of all the files
    size: int = 0
    name: str = ""
    filename: str | None = None  # a field has none
    text: bytearray = field(default_factory=bytearray)


class Form:
    """Its methods raise `FormParserError`."""

    def __init__(self, content_type: str, max_files: int) -> None:
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise FormParserError("Content-Type names no boundary")
        self.files: list[Part] = []
        self.fields: list[Part] = []
        self._max_files, self._part = max_files, Part(0)
        self._header, self._value = bytearray(), bytearray()
        self._contents: list[bytes] = []
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin_part,
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._add_part,
                "on_part_data": self._add_data,
            },
        )

    def feed(self, chunk: bytes) -> bytes:
        """Takes the next piece of the body, and gives what it holds of the files' contents."""
        self._parser.write(chunk)
        contents, self._contents = self._contents, []
        return b"".join(contents)

    def _begin_part(self) -> None:
        self._part = Part(self._part.start + self._part.size)

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            _, options = parse_options_header(bytes(self._value))
            self._part.name = as_text(options.get(b"name", b""))
            if b"filename" in options:
                self._part.filename = as_text(options[b"filename"])
        self._header.clear()
        self._value.clear()

    def _add_part(self) -> None:
        if not self._part.name:
            raise FormParserError("a part has no name")
        (self.fields if self._part.filename is None else self.files).append(self._part)
        if len(self.files) > self._max_files or len(self.fields) > _MAX_FIELDS:
            raise FormParserError("it has too many parts")

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._part.filename is not None:
            self._contents.append(data[start:end])
            self._part.size += end - start
        elif len(self._part.text) + end - start <= _FIELD_BYTES:
            self._part.text += data[start:end]
        else:
            raise FormParserError("a long part has no filename. With curl, use -F file=@PATH")


def as_text(data: bytes | bytearray) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
