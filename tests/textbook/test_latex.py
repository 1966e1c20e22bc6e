from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import InputError
from builders.textbook.documents import read_documents
from tests.textbook.books import gist


@pytest.fixture
def read(tmp_path):
    def read(body, preamble="", **options):
        (tmp_path / "a.tex").write_text(
            f"\\documentclass{{book}}{preamble}\\begin{{document}}\n{body}\n\\end{{document}}"
        )
        return read_documents(tmp_path / "a.tex", **options)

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
    ("body", "note", "flagged"),
    [
        ("\n\\begin{lemma} Open.\n\\section{Next}", r"a.tex:3: \begin{lemma} is never closed", 1),
        ("\\begin{lemma}\n\\emph{Open \\end{lemma}", "a.tex:3: { is never closed", 1),
        ("\\begin{lemma}\n$x \\end{lemma}", "a.tex:3: $ is never closed", 1),
        ("\\begin{lemma}\n$x\n\n it is.\\end{lemma}", "a.tex:3: $ is never closed", 1),
        ("\\begin{lemma}So \\input{table.out}\\end{lemma}", r"a.tex:2: \input{table.out}: no such file: table.out", 1),
        ("{Stray.", "a.tex:2: { is never closed", 0),
        ("Stray.}", "a.tex:2: } closes nothing", 0),
        (r"\end{lemma}", r"a.tex:2: this closes \begin{lemma}, which is not open", 0),
        (r"\input{gone}", r"a.tex:2: \input{gone}: no such file", 0),
        (r"\input{a}", "a.tex:2: a.tex is input by itself", 0),
        (r"\input{../other}", r"a.tex:2: \input{../other}: this leads outside the book's folder", 0),
        (r"\begin{verbatim} x", r"a.tex:2: \begin{verbatim} is never closed", 0),
    ],
)
def test_a_flaw_costs_its_own_passage_and_a_note(read, body, note, flagged):
    book = read(body + "\n\n\\begin{theorem}$y$ is sound.\\end{theorem}")
    *others, last = book.passages
    assert (last.text, last.flag) == ("$y$ is sound.", None)
    assert [bool(passage.flag) for passage in others] == [True] * flagged
    assert len(book.notes) == 1 and book.notes[0].startswith(note)


@pytest.mark.parametrize(
    ("body", "message"),
    [(r"\def\a{x\a}\a", "a.tex:2: .* expands without end"), ("{" * 60 + "}" * 60, "nested more than 50 deep")],
)
def test_input_past_a_limit_is_refused(read, body, message):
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


def test_a_theorem_of_no_known_kind_keeps_its_label_or_is_named_by_the_user(read):
    preamble = r"\newtheorem*{law}{Law}\newtheorem{guess}{Conjecture}"
    body = r"\begin{law}Heat flows down.\end{law}\section{Open}\begin{guess}Every even number is a sum.\end{guess}"
    book = read(body, preamble)
    assert gist(book) == [("concept", "Heat flows down."), ("section", "**Conjecture.** Every even number is a sum.")]
    assert book.notes == [r"a.tex:2: \begin{guess} is of no known kind, so it is read as prose. Try --kind guess=KIND."]
    assert gist(read(body, preamble, kinds={"guess": "theorem"}))[1] == ("theorem", "Every even number is a sum.")
    assert len(read(body, preamble, kinds={"guess": "skip"}).passages) == 1


ASKS = "What is the mean of 2 and 4?"


@pytest.mark.parametrize(
    ("preamble", "body", "kind"),
    [
        (r"\newenvironment{a}[1]{\addvspace{6mm}\textbf{EXAMPLE} #1}{}", r"\begin{a}{X}\end{a}", "example"),
        (r"\newenvironment{a}{\head}{}\def\head{\textbf{Guided Practice}}", r"\begin{a}X\end{a}", "exercise"),
        (r"\newmdenv[frametitle={Try it}]{a}", r"\begin{a}X\end{a}", "exercise"),
        (r"\NewDocumentEnvironment{a}{}{\par Example\quad}{}", r"\begin{a}X\end{a}", "example"),
        (r"\newenvironment{a}{\stepcounter{n}\textbf{\then.}}{}", r"\begin{a}X\end{a}", "exercise"),
        (r"\newcommand{\a}[2]{\refstepcounter{n}#1}", r"\a{X}{}", "exercise"),
        (r"\newenvironment{a}[1]{\refstepcounter{n}#1}{}", r"\a{X}", "exercise"),
        (r"\newcommand{\a}[1]{\textbf{Example.} #1}", r"\a{X}", "example"),
        (r"\newenvironment{a}[1]{\begin{mdframed}\textbf{#1}}{\end{mdframed}}", r"\begin{a}{Mean}X\end{a}", "concept"),
        ("", r"\begin{tcolorbox}[colback=red,title=Mean]X\end{tcolorbox}", "concept"),
        ("", r"\begin{questions}\question X\end{questions}", "exercise"),
    ],
)
def test_a_books_own_environment_is_known_by_what_it_prints(read, preamble, body, kind):
    assert gist(read(body.replace("X", ASKS), preamble)) == [(kind, ASKS)]


def test_an_undefined_macro_can_be_given_a_kind(read):
    assert gist(read(rf"\hw{{{ASKS}}}", kinds={"\\hw": "exercise"})) == [("exercise", ASKS)]


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\SI{9.8}{\meter\per\second\squared}", "9.8 m/s²"),
        (r"\qty{6.02e23}{\per\mole}", "6.02 × 10²³ 1/mol"),
        (r"\si{\kilo\joule\per\kilogram\per\kelvin}", "kJ/(kg K)"),
        (r"\SIrange{1}{5}{kg.m/s^2}", "1 to 5 kg m/s²"),
        (r"$g=\SI{9.8}{\m\per\s\squared}$", r"$g=9.8\,\mathrm{m}/\mathrm{s}^{2}$"),
        (r"$\qty{a}$", r"$\qty{a}$"),
        (r"A\vskip 2mm plus 1pt\tikz\draw (0,0);.\addvspace{1mm}\parindent=0pt\rule{1mm}{2mm}", "A."),
        (r"\newif\ifkey\ifkey Hidden\else Shown\fi\keytrue\ifkey{} too\else not\fi", "Shown too"),
    ],
)
def test_units_arrive_and_layout_does_not(read, latex, text):
    assert read(f"\\begin{{lemma}}{latex}\\end{{lemma}}").passages[0].text == text


def test_a_cited_table_comes_along_with_its_merged_cells(read):
    table = (
        r"\begin{figure}\begin{tabular}{lll}\hline Group & \multicolumn{2}{c}{Metal} \\ \cline{2-3}"
        r"\multirow{2}{*}{Alkali} & Na & 98 \\ & K & 64 \\\end{tabular}\caption{Melting}\label{t}\end{figure}"
    )
    lemma = read(rf"{table}\section{{B}}\begin{{lemma}}All in Table~\ref{{t}} melt.\end{{lemma}}").passages[-1]
    assert lemma.flag is None and lemma.text == (
        "All in the table melt.\n\nTable: Melting\n\n"
        "| Group | Metal | Metal |\n| --- | --- | --- |\n| Alkali | Na | 98 |\n| Alkali | K | 64 |"
    )


def test_front_matter_and_solutions_are_no_concepts(read):
    book = read(
        "\\frontmatter\\chapter{Thanks}We owe much to many.\\mainmatter\n\n\\chapter{Means}A mean is a fair share.\n\n"
        "\\begin{exercise}Find one.\\footnotemark\\end{exercise}\\footnotetext{The answer is five, of course.}\n\n"
        "\\appendix\\chapter{Solutions to the exercises}The first one has the answer five."
    )
    assert gist(book) == [("section", "A mean is a fair share."), ("exercise", "Find one.")]
    assert [part.reason for part in book.account.books[0].parts_left_out] == ["front or back matter", "solutions"]


def test_a_figure_inside_a_books_own_environment_ends_with_it(read):
    preamble = r"\newenvironment{pic}{\begin{center}\begin{figure}}{\end{figure}\end{center}}"
    book = read(r"\begin{pic}\draw;\end{pic}\begin{lemma}Kept.\end{lemma}\begin{figure}x\end{figure}", preamble)
    assert gist(book) == [("lemma", "Kept.")] and not book.notes


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (r"Factorials are explained, see page~\pageref{f}.", "Factorials are explained, see another page."),
        (r"Factorials were explained on page~\pageref{f}.", "Factorials were explained."),
    ],
)
def test_a_page_number_is_not_put_into_other_words(read, written, said):
    assert gist(read(rf"\begin{{thm}}{written}\end{{thm}}")) == [("theorem", said)]
