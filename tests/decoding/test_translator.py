import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from transformer_lib.data import toy
from transformer_lib.decoding.scoring import score
from transformer_lib.errors import CourseError
from transformer_lib.training.checkpoint import SHIPPED, load_translator

SHOWCASE = {
    "I like plants.": "Ich mag Pflanzen.",
    "I am a student.": "Ich bin Student.",
    "Are you ready?": "Bist du fertig?",
    "The animal didn't cross the street because it was too tired.": (
        "Das Tier überquerte die Straße nicht, weil es zu müde war."
    ),
    "The animal didn’t cross the street because it was too wide.": (
        "Das Tier überquerte die Straße nicht, weil sie zu breit war."
    ),
}


@pytest.fixture(scope="module")
def translator():
    return load_translator("toy")


@pytest.mark.parametrize("beam", [1, 4])
def test_the_toy_model_translates_the_lessons_sentences(translator, beam):
    assert translator.translate(list(SHOWCASE), beam) == list(SHOWCASE.values())


def test_a_higher_length_penalty_gives_longer_translations():
    translator = load_translator()
    texts = [example.english for example in toy.examples("val", 30)]
    short, usual, long = (translator.translate(texts, 4, penalty) for penalty in (0.0, 1.0, 5.0))
    assert usual == translator.translate(texts, 4)
    assert len("".join(short)) < len("".join(long))


@pytest.mark.parametrize("penalty", [-1.0, 6.0, float("nan")])
def test_a_length_penalty_out_of_range_is_refused(translator, penalty):
    with pytest.raises(CourseError, match="length penalty must be from 0 to 5"):
        translator.translate(["Hi."], 4, penalty)


def test_a_text_over_the_limit_is_refused(translator):
    with pytest.raises(CourseError, match="Text 2 is over the limit of 100,000"):
        translator.translate(["Hi.", "a" * 100_001])
    with pytest.raises(CourseError, match="over the limit"):
        translator.cautions("a" * 100_001)


def test_the_toy_model_has_learned_the_grammar(translator):
    pairs = [(example.english, example.german) for example in toy.examples("val", 300)]
    assert score(translator, pairs).exact >= 98


def test_the_tatoeba_model_is_the_default_and_speaks_german():
    assert load_translator().translate(["My sister has a dog."], 4) == [
        "Meine Schwester hat einen Hund."
    ]


def test_the_shipped_models_stay_under_ten_megabytes():
    assert sum(f.stat().st_size for folder in SHIPPED.values() for f in folder.iterdir()) < 10**7


def test_empty_texts_stay_empty_and_in_place(translator):
    assert translator.translate(["", "I like plants.", " \t"]) == ["", "Ich mag Pflanzen.", ""]
    assert translator.translate([]) == []


def test_a_long_text_is_translated_whole(translator):
    text = " ".join(["I like plants. Are you ready?"] * 40)
    assert translator.translate([text]) == [" ".join(["Ich mag Pflanzen. Bist du fertig?"] * 40)]
    assert translator.cautions(text) == ["too long (320 tokens, limit 128), so translated in parts"]


def test_unknown_words_are_named_once(translator):
    assert translator.cautions("I like quarks, quarks, 雪.") == [
        "the model does not know these words: 'quarks', '雪'"
    ]
    assert translator.cautions("I like plants.") == []


def test_misuse_is_explained(translator):
    with pytest.raises(CourseError, match="takes a list"):
        translator.translate("I like plants.")
    with pytest.raises(CourseError, match="from 1 to 64"):
        translator.translate(["I like plants."], beam=0)


def test_a_sentence_is_scored_against_all_its_translations(translator):
    pairs = [
        ("I like plants.", "Pflanzen gefallen mir."),
        ("Are you ready?", "Sind Sie fertig?"),
        ("I like plants.", "Ich mag Pflanzen."),
    ]
    scores = score(translator, pairs)
    references = [["Pflanzen gefallen mir.", "Sind Sie fertig?"], ["Ich mag Pflanzen.", None]]
    expected = sacrebleu.corpus_bleu(["Ich mag Pflanzen.", "Bist du fertig?"], references)
    assert (scores.sentences, scores.exact, scores.bleu) == (2, 50, expected.score)


@given(st.lists(st.integers(1, 129), max_size=30), st.integers(1, 80), st.sampled_from([1, 5, 64]))
def test_batches_hold_each_sentence_once_and_fit_in_memory(translator, lengths, copies, beam):
    lengths *= copies
    batches = list(translator._batches(lengths, beam))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        rows = len(batch) * beam
        assert 0 < rows <= 1000 and rows * max(lengths[index] for index in batch) <= 24_000
