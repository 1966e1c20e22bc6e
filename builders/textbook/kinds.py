"""The kinds of thing that a book holds, and the names that books give them."""

from builders.textbook.blocks import PROSE
from builders.textbook.types import EXAMPLE, EXERCISE

DEFINITION = "definition"
CONCEPT = "concept"  # an axiom, a law or a titled box
CONCEPTS = (DEFINITION, "theorem", "proposition", "lemma", "corollary", CONCEPT)
STATEMENTS = (*CONCEPTS, EXAMPLE, EXERCISE)
SECTION = "section"  # a concept made of prose
PROOF = "proof"
REMARK = "remark"
SOLUTION = "solution"
EXERCISES = "exercises"  # a list of them
SKIP = "skip"
CHOICES = (*STATEMENTS, EXERCISES, PROOF, SOLUTION, REMARK, PROSE, SKIP)  # for --kind

_WORDS = {
    DEFINITION: "definition definitions defn defi def dfn définition definición 定义 定義",
    "theorem": "theorem thm theo thrm théorème teorema satz 定理",
    "proposition": "proposition prop prp propn claim proposición 命题 命題",
    "lemma": "lemma lem lemm lemme lema 引理",
    "corollary": "corollary cor coro corol corollaire corolario korollar 推论 推論",
    CONCEPT: "concept axiom postulate property law principle fact 公理 定律 原理 性质",
    EXAMPLE: "example examples ex exa exm exmp exam expl eg exemple ejemplo beispiel 例 例题 例題 例子",
    EXERCISE: "exercise exer exc exr exo xca problem prob exercice ejercicio aufgabe 习题 習題 练习 練習 问题",
    EXERCISES: "exercises problems problemset exercices ejercicios aufgaben",
    PROOF: "proof pf tudproof démonstration preuve demostración beweis 证明 證明 证",
    SOLUTION: "solution sol soln answer lösung 解 解答",
    REMARK: "remark remarks rem rmk note remarque bemerkung 注 注记 註",
}
_PHRASES = {
    CONCEPT: ("key idea", "big idea"),
    EXERCISE: (
        "guided practice",
        "check your understanding",
        "check your learning",
        "concept check",
        "learning check",
        "self check",
        "try it",
        "try it yourself",
        "try it now",
        "your turn",
    ),
}
WORDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
# Names that say what a thing is wherever they label it, in running text too.
LABELS = WORDS | {phrase: kind for kind, phrases in _PHRASES.items() for phrase in phrases}
# These are also everyday words, so they count only as the name of an environment, a directive or a class.
CONTAINERS = {
    "checkpoint": EXERCISE,
    "question": EXERCISE,
    "activity": EXERCISE,
    "homework": EXERCISE,
    "quiz": EXERCISE,
    "questions": EXERCISES,
    "solutions": SOLUTION,
    "answers": SOLUTION,
    SKIP: SKIP,
}
