from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.chat.checks import CHECKS, first_fault
from builders.chat.checks.own import Ban, TalksAboutGuide
from builders.chat.phrases import Overused, Replacement, overused_phrases
from builders.chat.types import Draft
from builders.chat.wrappers import unwrapped

EARLIER = 'Mira trims the lamp and looks out to sea. "Wipe your boots, traveller."'
SPANISH = {"earlier": "Mira enciende la lámpara y mira hacia el mar.", "user": "¿Tienes algo caliente para beber?"}


def draft(answer, reasoning="Plan the scene.", earlier=EARLIER, user="Is there tea?", system="You are Mira.", **more):
    texts = [("system", system), ("user", "Hello."), ("assistant", earlier), ("user", user)]
    prompt = [{"role": role, "content": content} for role, content in texts]
    return Draft(answer, reasoning, prompt, speaker="Mira", users=["Tom"], **more)


def reason(answer, **more):
    fault = first_fault(CHECKS, draft(answer, **more))
    return fault and fault.reason


BROKEN = {
    "control_token": [
        "She nods.<|eot_id|> Yes.",
        "She nods.<｜User｜>Thanks.",
        "She nods.<end_of_turn>\n<start_of_turn>user\nHi.",
        "She nods. [INST] Thanks. [/INST] Yes.",
        "She nods.<turn|>\nYes.",
        "She nods.\n\n### Instruction:\nGo on.",
        "She nods.[|endofturn|]",
        "She nods.\nuser\nThanks.\nassistant\nDrink up.",
    ],
    "undecoded": ["SheĠnods.", "She▁nods.", "She nods.<0x0A>Yes.", "Itâ€™s hot.", "It\\u2019s hot.", "No\x00d."],
    "empty": ["…", "* * *", '""'],
    "placeholder": ["Hello, {user}.", "Hello, <USER>.", "I'm [Your Name].", "Off to [insert town here]."],
    "unfinished": [
        "She turns to",
        'She says, "',
        "She lifts the pot,",
        "She nods. Then",
        'She nods. "',
        'She nods.\n\nThen she says: "We sail at',
        "“Yes.” She adds: “",
    ],
    "speaks_for_user": [
        "She pours.\n**Tom:** Thanks.",
        "She pours.\n\nUser: Thanks.",
        "She pours.\nTom (smiling): Thanks.",
        'She pours. "Thank you," Tom says.',
        'She pours. Tom replies, "Thank you."',
        'She pours. "Thank you," you say, and drink.',
        'She pours.\n\n### Tom\n"Thanks."',
        'She pours.\n\n**Tom** (smiling) "Thanks."',
    ],
    "menu": [
        "She waits.\n\nOptions:\nA) Sit.\nB) Leave.",
        "What will you do?\n\n- Sit down.\n- Leave.",
        "She waits.\n\n### Choices\n1. Sit.\n2. Leave.",
        "Now what?\n1️⃣ Sit.\n2️⃣ Leave.",
        "Now what?\n1. Sit.\n   It is warm here.\n2. Leave.",
    ],
    "out_of_character": [
        "She nods. [OOC: is this fine?]",
        "She nods. ((back in five))",
        "She nods.\n\n*Note: I kept this short.*",
        "She nods.\n\n(Let me know where to go next!)",
        "She nods.\n\n---\n\nLet me know if I should go on!",
        "Sure! Here's Mira's response:\n\nShe nods.",
        "As an AI, I have no tea.",
        "I'm not a physical person, but I can help.",
    ],
    "language": [
        "She pours the 茶 and smiles.",
        "Она наливает чай.",
        "Mira asiente y sirve el té con calma, mirando hacia el mar.",
        "She pours the tea and looks at you.\n\nBien sûr, entre donc, il fait très froid dehors ce soir.",
    ],
    "copy": [EARLIER, EARLIER.replace('"', "").lower(), EARLIER.replace("traveller", "friend")],
    "leaked_reasoning": [
        "The user wants tea. She nods.",
        "I need to stay in character. She nods.",
        "[THINK]Hm. Yes.",
        "We need to respond as Mira.\n\nShe nods.",
    ],
    "looping": ["She nods. " + "And so it goes on. " * 30, "She nods." + "!" * 5000],
}
SOUND = [
    "*nods and pours*",
    "She reaches for the—",
    "Well, I was going to...",
    "Always",
    "<&>" * 60 + '"Hi."',
    "Aye, 'tis brewin', laddie, dinnae fash yersel.",
    "Of course! 😊",
    "Tea it is :)",
    "She pours.\n\nMood: wary but warm",
    "She pours. <3 ¯\\_(ツ)_/¯",
    '"Tom, sit down," she says. Tom\'s coat drips.',
    "She checks the shelf:\n- tea\n- a tin of biscuits",
    "She writes a note: back by dawn.",
    "[She says her name] and pours.",
    '"C\'est la vie," she says, and pours the café au lait.',
    "Grog, Vax, Keyleth, Scanlan, Tiberius: roll initiative.",
    "Kettle's on. Biscuits too, provided gulls haven't found them.",
    '"Let me know if it is too strong."',
    '"Tea?" You asked the right woman.',
    "Tom\nWake up!",
    "She nods. „Sit down.“",
    "She nods. »Sit down.«",
    "She nods. « Sit down. »",
    '"Ha! Ha ha ha ha ha ha!" She wipes her eyes.',
    "Here's the plan:\n\nWe drink it cold.",
    '"I will reply as soon as I can."',
    "She nods.\n" + "=-" * 200 + "\nHP 10/10",
]


@pytest.mark.parametrize(("expected", "answer"), [(name, it) for name, answers in BROKEN.items() for it in answers])
def test_each_fault_has_its_own_reason(expected, answer):
    assert reason(answer, user="Is there any tea left in the pot?") == expected


@pytest.mark.parametrize("answer", SOUND)
def test_sound_replies_pass(answer):
    assert reason(answer) is None


@pytest.mark.parametrize(
    ("answer", "chat"),
    [
        ("sure thing come on in", {"earlier": "yeah the door is open"}),
        ("She pours.\nTom: 9 HP.", {"earlier": "She waits.\nTom: 10 HP."}),
        ('"Thanks," you say. She nods.', {"earlier": '"Hello?" you ask. The door opens.'}),
        ("Now what?\n1. Sit.\n2. Go.", {"earlier": "Well?\n1. Knock.\n2. Wait."}),
        ("Now what?\n1. Sit.\n2. Go.", {"system": "End each turn with two choices."}),
        ("(OOC: Sure.) She nods.", {"user": "(OOC: slower, please)"}),
        ("As an AI, I take no tea.", {"system": "You are Mira, the ship's AI."}),
        ("Она наливает чай.", {"user": "Есть чай?"}),
        ("お茶をどうぞ。", {"user": "こんにちは"}),
        ("Claro que sí, siéntate junto al fuego mientras hierve el agua.", SPANISH),
    ],
)
def test_what_the_chat_itself_does_is_no_fault(answer, chat):
    assert reason(answer) and reason(answer, **chat) is None


def test_english_is_a_drift_in_a_spanish_chat():
    assert reason("Of course, sit down by the fire while the water boils.", **SPANISH) == "language"


@pytest.mark.parametrize(
    ("opener", "expected"), [("Hi Seraphina", None), ("uwu *nuzzles*", None), ("Привет", "language")]
)
def test_a_word_or_two_set_no_language_but_by_their_script(opener, expected):
    reply = Draft("She rolls up the chart and looks at you.", prompt=[{"role": "user", "content": opener}])
    fault = first_fault(CHECKS, reply)
    assert (fault and fault.reason) == expected


def test_neither_a_script_nor_a_lax_chat_excuses_a_dangling_word():
    assert reason("她转身走向窗户然后", user="有茶吗？") == "unfinished"
    assert reason("sure come in and", earlier="yeah the door is open") == "unfinished"


def test_reasoning_may_draft_the_answer_but_not_be_it():
    assert reason("Mira pours the tea.", reasoning='"mira pours the tea"') == "reasoning_is_answer"
    assert reason("Mira pours the tea.", reasoning="He is cold, so: Mira pours the tea.") is None
    assert reason("Yes.", reasoning="Hm.<|im_end|>") == "control_token"


def test_in_a_group_only_the_speaker_speaks():
    assert reason("Hush.\n\nBram: Sorry.", others=["Bram"], earlier="Bram: Me.") == "wrong_speaker"


@pytest.mark.parametrize(
    "answer",
    [
        "Mira: *Sits.*",
        "Mira:*Sits.*",
        "**Mira:** *Sits.*",
        "**MIRA**:\n*Sits.*",
        "Assistant: *Sits.*",
        "### Mira\n*Sits.*",
        "**Mira**\n\n*Sits.*",
        "[Mira]: *Sits.*",
        "__Mira__ : *Sits.*",
        "*Mira: Sits.*",
        "Assistant:\nMira: *Sits.*",
        "<answer>\n*Sits.*",
        "*Sits.*\n</answer>",
        "<response>\nMira: *Sits.*\n</response>",
        "```\n*Sits.*\n```",
        "*Sits.*</think>\n<|im_end|>",
    ],
)
def test_wrappers_are_removed(answer):
    assert unwrapped(draft(answer)) == "*Sits.*"


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ('**Mira** (squinting): "Come in."', '(squinting) "Come in."'),
        ('**MIRA** (squinting) "Come in."', '(squinting) "Come in."'),
        ("Mira (squinting): Come in.", "(squinting) Come in."),
        ("Mira (who was tired) opens the door.", "Mira (who was tired) opens the door."),
    ],
)
def test_a_name_before_a_stage_direction_is_a_wrapper(answer, left):
    assert unwrapped(draft(answer)) == left


@pytest.mark.parametrize(("known_as", "written"), [("TOM", "Tom"), ("Tom", "TOM"), ("tom", "Tom")])
def test_the_user_is_known_in_another_letter_case(known_as, written):
    reply = draft(f"She pours.\n\n**{written}:** Thanks.")
    reply.users = [known_as]
    assert first_fault(CHECKS, reply).reason == "speaks_for_user"


def test_a_speaker_is_known_by_any_word_of_the_name_that_is_not_shared():
    def family(answer):
        return Draft(answer, speaker="Captain Mira Reed", users=["Tom Reed"], others=["Old Bram"])

    assert unwrapped(family("**Mira:** Sit.\n\nMira: Now.")) == "Sit.\n\nNow."
    assert first_fault(CHECKS, family("Sit.\n\nTom: No.")).reason == "speaks_for_user"
    assert first_fault(CHECKS, family('"No," Tom says.')).reason == "speaks_for_user"
    assert first_fault(CHECKS, family("Sit.\n\nBram: No.")).reason == "wrong_speaker"
    assert first_fault(CHECKS, family('"Sit," Reed says.')) is None


def test_a_name_stays_where_it_is_the_story_or_the_chat_s_own_form():
    assert unwrapped(draft("Mira sits.")) == "Mira sits."
    assert unwrapped(draft("Mira\nAnd yours?")) == "Mira\nAnd yours?"
    assert unwrapped(draft("Mira: Sit.", earlier="Mira: Come in.")) == "Mira: Sit."
    assert unwrapped(draft("Mira: Sit.", earlier="Mira: Come in.", others=["Bram"])) == "Sit."


@given(st.lists(st.sampled_from([*'<>[]{}()*:,.?"\n\\ a茶', "Tom", "Mira", "</s>", "1. ", "the"])).map("".join))
def test_any_text_gets_a_verdict(text):
    answer = unwrapped(draft(text.strip()))
    assert reason(answer, reasoning=text, earlier=text) or any(map(str.isalnum, answer))


def test_banned_phrases_are_whole_words_in_any_case():
    Path("ban.txt").write_text("\ufeffShivers down\r\n\r\ncouldn't help\r\nash\r\n(sic\r\n不禁\r\n")
    ban = Ban(Path("ban.txt"))
    for answer in ("It sends *shivers*\ndown.", "She couldn’t help it.", "Ash falls.", "Tee (sic).", "她不禁笑了。"):
        assert ban(draft(answer)).reason == "banned"
    assert ban(draft("She washes up.")) is None


def test_talk_of_the_guide_is_a_fault_and_obeying_it_is_not():
    check = TalksAboutGuide("Never write for the user; about 200 words. Mention the red lantern by the door.")
    for reasoning in ("I must never write for the user.", "Aim at 200 words.", "The guidelines want it short."):
        assert check(draft("She nods.", reasoning)).reason == "mentions_guide"
    for reasoning in ("Keep it brief, as per the instructions.", "That is within the word limit."):
        assert check(draft("She nods.", reasoning)).reason == "mentions_guide"
    assert check(draft("She reads the instructions on the tin.")) is None
    assert check(draft("She nods. (About 200 words.)")).reason == "mentions_guide"
    assert check(draft("The guide lifts the red lantern.", "The user is cold, so she offers tea.")) is None
    assert check(draft("She nods.", "Never write for the user.", system="Never write for the user.")) is None


def test_overused_phrases_are_habits_across_chats_that_the_originals_lack():
    rewrites = [
        Replacement(
            f"c{n}", f"Her voice is barely above a whisper. On the {n} stairs he waits.", f"So he waits {n} more."
        )
        for n in range(30)
    ]
    rewrites = [it._replace(original=f"{it.original} On the {it.conversation_id} stairs he waits.") for it in rewrites]
    rewrites += [Replacement("one", "Captain Orla Venn nods.", "Yes.")] * 30
    assert overused_phrases(rewrites) == [Overused("her voice is barely above a whisper", replies=30, originals=0)]
