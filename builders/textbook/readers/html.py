"""HTML, through pandoc: the main part of each page, in the order in which the index links to them."""

import posixpath
import re
from pathlib import Path
from urllib.parse import unquote

from builders.textbook.blocks import Block, Line, file_start, numbered_lines
from builders.textbook.trees.converted import converted_blocks
from builders.textbook.trees.elements import Element, parse_html
from builders.textbook.trees.pandoc import Job, convert
from builders.textbook.volume import MATTER, SOLUTIONS, Reading

_READER = "html+tex_math_single_backslash+tex_math_dollars-auto_identifiers"
_NOT_TEXT = ("head", "nav", "footer", "style", "noscript", "button", "form", "iframe", "object", "template", "video")
_CHROME_ROLES = {"navigation", "banner", "contentinfo", "search", "doc-noteref", "doc-pagebreak", "doc-footnote"}
_CHROME_CLASSES = {"katex-html", "headerlink", "toctree-wrapper", "linenos", "toc", "navbar", "breadcrumb", "prompt"}
_CHROME_CLASSES |= {"navheader", "navfooter", "navigation", "related", "sphinxsidebar", "footer", "footnote"}
_CHROME_CLASSES |= {"cell_output", "cell-output", "output_area", "hidden"}  # outputs are left out, as in a notebook
_CHROME_TYPES = {"noteref", "pagebreak", "footnote", "footnotes", "endnotes", "rearnotes"}  # of EPUB's
_PAGE_TURNS = {"next", "prev", "up", "contents", "index"}  # a link's `rel`
_MATTER = (
    *("frontmatter", "cover", "titlepage", "copyright-page", "toc", "preface", "foreword", "acknowledgments"),
    *("dedication", "colophon", "index", "bibliography", "imprint"),
)
_MATTER_TYPES = dict.fromkeys(_MATTER, MATTER) | {"answers": SOLUTIONS}
_BOXES = ("section", "article", "aside", "details", "summary", "figure", "div")
_IMPLIED_CLASSES = {"figure": ["figure"], "summary": ["title"], "section": ["division"]}
_TAG = re.compile(r"<[^<>]*>")
_GENERATED_PAGES = ("genindex", "search", "py-modindex", "404", "print")


def read(paths: list[Path], reading: Reading) -> list[Block]:
    folder = reading.folder
    pages = []
    for path in _in_order(paths, reading):
        if path.stem in _GENERATED_PAGES and len(paths) > 1:
            folder.left_out[path] = "a page that the site's generator adds"
        else:
            pages.append((path, folder.name(path), folder.read(path)))
    return read_pages(pages, reading)


def read_pages(pages: list[tuple[Path, str, str]], reading: Reading) -> list[Block]:
    """Each page is its file, its name and its HTML."""
    jobs = []
    sources = []
    for path, name, text in pages:
        with reading.folder.costing_only(path):
            tree = parse_html(text, name)
            title = tree.first("title")
            if title and len(pages) == 1:
                reading.title = reading.title or title.words()
            main = _main_part(tree)
            _Simplifier(name, reading).simplify(main)
            jobs.append(Job(path, name, main.inner_html().encode()))
            sources.append([Line(place, _TAG.sub("", row)) for place, row in numbered_lines(name, text)])
    blocks = []
    for source, tree in zip(sources, convert(jobs, _READER, reading.folder), strict=True):
        blocks += [file_start(), *converted_blocks(tree, reading, source)]
    return blocks


def _in_order(paths: list[Path], reading: Reading) -> list[Path]:
    index = next((path for path in paths if path.name.startswith("index.")), None)  # also "index.en.html"
    if not index:
        return paths
    links = parse_html(reading.folder.peek(index), reading.folder.name(index)).descendants("a")
    linked = [index.parent / unquote(link.get("href").partition("#")[0]) for link in links]
    pages = set(paths)
    return list(dict.fromkeys([index, *(path for path in linked if path in pages), *paths]))


def _main_part(tree: Element) -> Element:
    return tree.first("main") or _with_main_role(tree) or tree


def _with_main_role(parent: Element) -> Element | None:
    for element in parent.elements():
        found = element if element.get("role") == "main" else _with_main_role(element)
        if found:
            return found
    return None


class _Simplifier:
    """Rewrites a page so that pandoc keeps what says something: every box becomes a `div` with its classes."""

    def __init__(self, name: str, reading: Reading) -> None:
        self.name = name
        self.reading = reading

    def simplify(self, parent: Element) -> None:
        parent.children = [child for child in parent.children if isinstance(child, str) or self._is_text(child)]
        for element in parent.elements():
            if element.tag == "math":
                element.attributes["xmlns"] = "http://www.w3.org/1998/Math/MathML"
            else:
                self._rewrite(element)
                self.simplify(element)

    def _is_text(self, element: Element) -> bool:
        types = set(element.get("type").split()) | {element.get("role").removeprefix("doc-")}
        for name in types & _MATTER_TYPES.keys():
            if not self.reading.vocabulary.given_kind(name):
                self.reading.omissions.append((f"{self.name} ({name})", _MATTER_TYPES[name]))
                return False
        if element.tag == "script":
            return element.get("type").startswith("math/tex")
        if element.tag == "header":
            return element.first("h1", "h2", "h3", "h4") is not None
        if element.tag == "p" and len([it for it in element.elements("a") if it.get("rel") in _PAGE_TURNS]) > 1:
            return False
        is_chrome = element.get("role") in _CHROME_ROLES or set(element.classes) & _CHROME_CLASSES
        return not (element.tag in _NOT_TEXT or is_chrome or types & _CHROME_TYPES)

    def _rewrite(self, element: Element) -> None:
        attributes = element.attributes
        if element.get("id"):  # an id is a page's own
            attributes["id"] = f"{self.name}#{element.get('id')}"
        if "#" in element.get("href"):
            page, _, anchor = unquote(element.get("href")).partition("#")
            name = posixpath.normpath(posixpath.join(posixpath.dirname(self.name), page)) if page else self.name
            attributes["href"] = f"#{name}#{anchor}"
        if element.tag == "svg":
            element.tag = "img"
            element.children = []
        names = [*element.classes, *element.get("data-type").split(), *element.get("type").split()]
        if element.tag in _BOXES or (element.tag in ("p", "blockquote") and names):
            names += _IMPLIED_CLASSES.get(element.tag, [])
            element.tag = "div"
            # Pandoc would merge a div of class "section" into its heading.
            element.attributes = {"id": element.get("id"), "class": " ".join(names).replace("section", "division")}
