"""The smallest files that clients and the simulated provider take for a PDF and a picture."""

import struct
import zlib


def pdf(pages):
    kids = " ".join(f"{number + 3} 0 R" for number in range(pages))
    objects = ["/Type/Catalog/Pages 2 0 R", f"/Type/Pages/Kids[{kids}]/Count {pages}"]
    objects += ["/Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]"] * pages
    body = "".join(f"{number} 0 obj<<{fields}>>endobj\n" for number, fields in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF\n".encode()


def png(side=32):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, pixels = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0), bytes((side + 1) * side)
    parts = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(pixels)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + parts
