from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import InputError
from builders.textbook.documents import read_documents


@pytest.fixture
def read(tmp_path):
    def read(body, preamble=""):
        (tmp_path / "a.tex").write_text(
            f"\\documentclass{{book}}{preamble}\\begin{{document}}\n{body}\n\\end{{document}}"
        )
        return read_documents(tmp_path / "a.tex")

    return read


@pytest.mark.parametrize(
    ("preamble", "body"),
    [
        ("", r"\begin{thm}[Handshake] X \end{thm}"),
        (r"\newtheorem{big}[equation]{Main Theorem}", r"\begin{big}[Handshake]\label{a} X \end{big}"),
        (r"\newtheorem*{ex}{定理}", r"\begin{ex}[Handshake] X \end{ex}"),
        (r"\declaretheorem[name=Theorem,style=x]{big}", r"\begin{big}[name=Handshake] X \end{big}"),
        (
            r"\newtcbtheorem[number within=section]{big}{Theorem}{colback=red}{th}",
            r"\begin{big}{Handshake}{h} X \end{big}",
        ),
        (r"\newtcolorbox{big}[1]{title=Theorem: #1}", r"\begin{big}{Handshake} X \end{big}"),
        (r"\newenvironment{big}[1]{\begin{theorem}[#1]}{\end{theorem}}", r"\begin{big}{Handshake} X \end{big}"),
        (r"\newenvironment{big}[1][]{\par\textbf{Theorem} #1}{\par}", r"\begin{big}[Handshake] X \end{big}"),
        (r"\def\bt{\begin{theorem}}\def\et{\end{theorem}}", r"\bt[Handshake] X \et"),
        (r"\newcommand{\thm}[2]{\begin{theorem}[#1]#2\end{theorem}}", r"\thm{Handshake}{X}"),
        ("", r"\noindent\textbf{Theorem 2.1} (Handshake). X"),
        ("", r"{\bf Theorem 2 (Handshake).} X"),
    ],
)
def test_each_way_to_mark_a_statement(read, preamble, body):
    text = "Degrees sum to $2e$."
    book = read(f"\\section{{Degrees}}\n{body.replace('X', text)}\n\\begin{{proof}} Count. \\end{{proof}}", preamble)
    assert [(p.kind, p.title, p.text, p.source) for p in book.passages] == [
        ("theorem", "Handshake (Degrees)", text, "a.tex:3")
    ]


@pytest.mark.parametrize(
    ("latex", "markdown"),
    [
        (r"An \emph{odd} {\bf cycle}\index{cycle!odd} by K\H{o}nig~\cite{k}", "An *odd* **cycle** by Kőnig"),
        ("50\\% of % hidden\n  it", "50\\% of it"),
        (r"\(a<b\) and \[ c_{*} \\[2pt] d \]", r"$a<b$ and $$ c_{*} \\[2pt] d $$"),
        (r"$\text{if $x$}$ costs \$2", r"$\text{if $x$}$ costs \$2"),
        (r"\begin{align*} a &= b \label{e} \end{align*}", r"$$\begin{align*} a &= b  \end{align*}$$"),
        (r"\begin{equation}a=b\label{e}\end{equation} so \eqref{e} holds", "$$a=b$$ so $a=b$ holds"),
        (
            r"\begin{enumerate}[label=(\roman*)]\item A \item\label{b} B\end{enumerate} By \ref{b}",
            "(i) A\n(ii) B\n\n By (ii)",
        ),
        (r"\begin{enumerate}[(a)]\item A\end{enumerate}", "(a) A"),
        (r"A\begin{figure}\caption{$}\end{figure}\iffalse B \fi", "A"),
        (r"\begin{enumerate}[label=(G\arabic*)]\item A\end{enumerate}", "(G1) A"),
        (r"Run \verb|a%{| now", "Run `a%{` now"),
        ("A\n\\begin{verbatim}\n\\end{x} %\n\\end{verbatim}", "A\n\n```\n\\end{x} %\n```"),
        (r"See~\cite{a}. It holds (\citep[p.~2]{b}), too", "See. It holds, too"),
        (r"Set \texttt{x\_1 --all}", "Set `x_1 --all`"),
        (r"H\textsubscript{2}O, 4\textsuperscript{th}", r"H₂O, 4$^{\text{th}}$"),
        (r"In fact \ref{thm:a} holds", "In fact the theorem in the book holds"),
        (r"An \odd{one}{two} out", r"An \odd{one}{two} out"),
    ],
)
def test_text_becomes_markdown(read, latex, markdown):
    assert read(f"\\begin{{lemma}}{latex}\\end{{lemma}}").passages[0].text == markdown


def test_macros_expand_once_and_unknown_ones_are_reported(read):
    preamble = r"\let\old\vec \renewcommand{\vec}[1]{\old{#1}'} \newcommand{\N}{\ensuremath{\mathbb N}\xspace}"
    book = read(r"\begin{lemma}In \N, $\vec v \leq \girth$.\end{lemma}", preamble)
    assert book.passages[0].text == r"In $\mathbb N$, $\vec{v}' \leq \girth$."
    assert book.notes == [r"Macros that the book does not define, left as written: \girth (a.tex:2)"]


def test_a_lemma_inside_a_proof_and_lists_of_exercises(read):
    book = read(
        r"\begin{proof}\begin{lemma}Inner.\end{lemma}\end{proof}"
        r"\begin{exercises}\item One. \item Two.\end{exercises}"
        r"\section*{Exercises}\begin{enumerate}\item Three.\end{enumerate}"
    )
    assert [(p.kind, p.text) for p in book.passages] == [("lemma", "Inner.")] + [
        ("exercise", text) for text in ("One.", "Two.", "Three.")
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("\n\\begin{lemma} Open.", r"a.tex:3: \\begin\{lemma\} is never closed"),
        ("\\begin{lemma}\n\\emph{Open \\end{lemma}", "a.tex:3: { is never closed"),
        ("\\begin{lemma}\n$x \\end{lemma}\n\n\\begin{lemma}$y$\\end{lemma}", r"a.tex:3: \$ is never closed"),
        (r"\end{lemma}", "a.tex:2: closes .* not open"),
        (r"\input{gone}", r"a.tex:2: \\input\{gone\}: no such file"),
        (r"\input{a}", "a.tex:2: a.tex is input by itself"),
        (r"\input{../other}", "a.tex:2: .* outside the book's folder"),
        (r"\def\a{x\a}\a", "a.tex:2: .* expands without end"),
        ("{" * 60 + "}" * 60, "nested more than 50 deep"),
    ],
)
def test_bad_input_is_named(read, body, message):
    with pytest.raises(InputError, match=message):
        read(body)


PARTS = [r"\begin{lemma}", r"\end{lemma}", r"\begin{enumerate}\item", r"\end{enumerate}", r"\item", r"\emph", r"\label"]
PARTS += [r"\def", r"\a", r"\newcommand", r"\section", r"\ref", r"\verb", r"\'", r"\frac", r"\[", *"{}[]$%\\\n x#1"]


@given(st.lists(st.sampled_from(PARTS), max_size=12).map("".join))
def test_any_markup_gives_a_book_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.tex"
    path.write_text(text)
    with suppress(InputError):
        assert all(passage.source.startswith("any.tex:") for passage in read_documents(path).passages)


def test_declared_theorems_are_read_or_named(read):
    names = ["law", "fact", "principle", "conjecture", "conjecture", "remark", "notation"]
    preamble = "".join(rf"\newtheorem*{{{name}}}{{{name.title()}}}" for name in [*names, "unused"])
    book = read("".join(rf"\begin{{{name}}}A {name}.\end{{{name}}}" for name in names), preamble)
    assert [(p.kind, p.text) for p in book.passages] == [("concept", f"A {name}.") for name in names[:3]]
    assert book.notes == [r"a.tex:2: \begin{conjecture} is of no known kind, so none is read as a statement"]
