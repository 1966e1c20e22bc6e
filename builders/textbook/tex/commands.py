"""What LaTeX's standard commands leave in the text. A shape lists arguments: `*` a star, `[` optional, `{` required."""

import re


def _shaped(shape: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), shape)


HEADINGS = {"chapter": 1, "section": 2, "subsection": 3, "subsubsection": 4}
WRAPS = {"emph": "*", "textit": "*", "textsl": "*", "underline": "*", "textbf": "**", "paragraph": "**"}
SWITCHES = {"em": "*", "it": "*", "itshape": "*", "bf": "**", "bfseries": "**"}
SCRIPTS = {"textsubscript": "sub", "textsuperscript": "sup"}
SYMBOLS = {"$": "\\$", "%": "\\%", "#": "\\#", "_": "\\_", "S": "§", "LaTeX": "LaTeX", "TeX": "TeX", "\n": "\n"}
SYMBOLS |= {"pounds": "£", "textcent": "¢", "textdegree": "°", "euro": "€", "copyright": "©", "checkmark": "✓"}
SPECIALS = {"~": " ", "``": "“", "''": "”", "--": "–", "---": "—", "&": " | "}
CITATIONS = _shaped(
    "*[[{", "cite citep citet citealp citeyear parencite textcite autocite footcite footfullcite fullcite nocite"
)
REFERENCES = _shaped("*{", "ref eqref autoref nameref pageref thref cref Cref vref Vref vpageref subref")
REFERENCES |= {"olref": "[[[{"}
PICTURES = {"includegraphics": "*[{", "includepdf": "[{", "includesvg": "[{"}

# These leave only their last argument.
UNWRAPPED = {
    **_shaped("{", "text textrm textsf textsc textup textmd textnormal mbox hbox vbox fbox url nolinkurl uline ul hl"),
    **_shaped("{", "MakeUppercase MakeLowercase uppercase centerline leftline rightline smash sidenote"),
    **_shaped("[{", "hyperref caption shortstack makecell"),
    **_shaped("{{", "href hyperlink hypertarget"),
    **_shaped("[{{", "textcolor colorbox rotatebox"),
    **_shaped("[[{", "makebox framebox"),
    **_shaped("{{{", "multicolumn fcolorbox"),
    "multirow": "[{[{[{",
    "raisebox": "{[[{",
    "parbox": "[[[{{",
    "scalebox": "{[{",
    "resizebox": "*{{{",
}

# These leave nothing. A `\footnotetext` stands apart from its mark, and after an exercise it holds the solution.
DROPPED = {
    **_shaped("*[{", "index vspace hspace addvspace color marginpar todo cline part pagecolor enlargethispage"),
    **_shaped("[{", "title author date pagestyle bibliography bibliographystyle footnotetext captionsetup"),
    **_shaped("[{", "rowcolor cellcolor fancyhead fancyfoot fancyhf epigraphhead addbibresource setlist"),
    **_shaped("{", "refstepcounter stepcounter arabic roman Roman alph Alph value thispagestyle pagenumbering"),
    **_shaped("{", "hypersetup mdfsetup tcbset tikzset lstset sisetup geometry newgeometry graphicspath urlstyle"),
    **_shaped("{", "fontfamily fontseries fontshape linespread setstretch phantom hphantom vphantom noalign"),
    **_shaped("{", "markright newlength theoremstyle needspace arrayrulecolor selectlanguage glossary"),
    **_shaped("{{", "setlength addtolength settowidth setcounter addtocounter fontsize markboth addtocontents"),
    **_shaped("{{", "epigraph numberwithin"),
    **_shaped("[", "footnotemark pagebreak nopagebreak linebreak nolinebreak toprule midrule bottomrule"),
    **_shaped("[", "addlinespace printbibliography printindex"),
    "addcontentsline": "{{{",
    "definecolor": "{{{",
    "newcounter": "{[",
    "captionof": "*{[{",
    "marginnote": "[{[",
    "rule": "[{{",
    "titlerule": "*[",
    "titleformat": "*{[{{{{[",
    "titlespacing": "*{{{{[",
    "tabto": "*{",
}
SILENT = re.compile(
    r"(?:no)?indent|centering|ragged(?:left|right|bottom)|(?:small|med|big)(?:skip|break)|[hv]fill?|(?:hrule|dot)fill"
    r"|qed(?:here)?|(?:new|clear|cleardouble)page|maketitle|tableofcontents|listof(?:figures|tables)|fi|[-/@]"
    r"|(?:front|main|back)matter|appendix|xspace|relax|protect|leavevmode|ignorespaces|unskip|strut|null|hline|hrule"
    r"|(?:begin|end)group|end(?:first)?head|end(?:last)?foot|phantomsection|FloatBarrier|(?:allow|no|good|column)break"
    r"|rm|sl|sc|sf|tt|(?:rm|sf|tt)family|(?:up|sl|sc)shape|mdseries|normalfont|selectfont|makeat(?:letter|other)|sloppy"
    r"|tiny|small|(?:script|footnote|normal)size|[lL]arge|LARGE|[hH]uge|(?:single|onehalf|double)spacing|(?:un)?boldmath"
    r"|(?:text|line|column)width|restoregeometry|(?:one|two)column"
)
# These take a bare length, as in "\vskip 2mm" or "\parindent=0pt".
TAKES_LENGTH = {
    f"\\{name}"
    for name in [
        "vskip",
        "hskip",
        "kern",
        "parindent",
        "parskip",
        "itemsep",
        "topsep",
        "tabcolsep",
        "baselineskip",
        "leftskip",
        "rightskip",
    ]
}

ITEMS = ("item", "task", "question")
LISTS = re.compile(r"enumerate\*?|itemize\*?|description|(?:compact|inpara|aspara)(?:enum|item|desc)|parts|tasks")
DRAWINGS = re.compile(r"(?:wrap|margin|sub|sideways|SC)?figure\*?|tikzpicture|circuitikz|p?s?picture|asy|forest")
FLOATING_TABLES = _shaped("[", "table table* margintable sidewaystable") | {"wraptable": "[{{"}
GRIDS = _shaped("[{", "tabular longtable") | _shaped("{[{", "tabular* tabularx tabulary")
LAYOUT_ENVIRONMENTS = {"minipage": "[[[{", "multicols": "{", "adjustwidth": "{{", "spacing": "{", "subtable": "[{"}
