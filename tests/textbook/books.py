"""Small books for the tests."""

import shutil

import pytest

needs_pandoc = pytest.mark.skipif(not shutil.which("pandoc"), reason="pandoc is not on the PATH")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def gist(library):
    return [(passage.kind, passage.text) for passage in library.passages]


def left_out(library):
    return {omission.name: omission.reason for omission in library.account.files_left_out}


def write_pdf(path, pages):
    """Each page is a list of (x, y, font, size, text). The fonts are R (roman), B (bold) and M (maths)."""
    names = {"R": "Helvetica", "B": "Helvetica-Bold", "M": "CMMI10"}
    fonts = "".join(f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for key, name in names.items())
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        contents = f"/Contents {len(objects) + 2} 0 R/Resources<</Font<<{fonts}>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 450 600]{contents}>>")
        runs = "\n".join(f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET" for x, y, font, size, text in page)
        objects.append(f"<</Length {len(runs)}>>stream\n{runs}\nendstream")
    body = "".join(f"{number} 0 obj{text} endobj\n" for number, text in enumerate(objects, 1))
    path.write_text(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>")
    return path


def lines(*texts, top=540):
    return [(40, top - 12 * index, "R", 10, text) for index, text in enumerate(texts)]
