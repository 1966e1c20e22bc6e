from collections import Counter

from builders import quizzes
from tests.helpers import rows
from tests.servers import last_text, question, quiz


def build(server, quiz_settings, writer, **settings):
    server.answer = writer
    quizzes.build(**quiz_settings | {"solver": "none", "judge": "none", "limit": 1} | settings)
    return Counter(row["reason"] for row in rows("rejected"))


def test_a_reply_with_too_many_questions_is_cut(server, quiz_settings):
    assert build(server, quiz_settings, lambda body: quiz(body, count=6), questions=[2, 4]) == {"surplus": 2}
    assert len(rows()) == 4


def test_two_rounds_together_keep_no_more_than_the_most(server, quiz_settings):
    def writer(body):
        return quiz(body, count=4 if "asked already" in last_text(body) else 2)

    assert build(server, quiz_settings, writer, questions=[3, 4]) == {"surplus": 2}
    assert len(rows()) == 4


def test_every_question_gets_a_row_and_code_arrives_unchanged(server, quiz_settings):
    stem = 'What is printed?\n```python\nanswer: int = 2\nprint("---", answer)\n```'
    code = question(1, 1).replace("What is the sum of $1$ and $1$?", stem)
    five = question(1, 2).replace("Explanation", "E. $9$\nExplanation")
    headless = question(1, 3).split("\n", 1)[1]

    def writer(body):
        example = last_text(body).split("between questions:\n\n")[1].split("\n\n")[0]
        return "\n\n".join([code, five, headless, example, "I hope that helps!"])

    assert build(server, quiz_settings, writer, questions=[1, 9]) == {"malformed": 2, "copies_example": 1}
    assert [row["question"] for row in rows()] == [stem]
    assert stem in rows("sft")[0]["prompt"][0]["content"]


def test_a_spoiled_question_does_not_cost_a_concept_its_second_round(server, quiz_settings):
    def writer(body):
        assert "$7$" not in last_text(body)
        return quiz(body, count=1) + "\n\n" + question(7, 7).replace("D. $17$\n", "")

    assert build(server, quiz_settings, writer, questions=[2, 3]) == {"malformed": 2}
    assert len(rows()) == 2
