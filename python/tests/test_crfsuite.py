"""`structmin.crfsuite` against python-crfsuite, and against enumeration."""

import itertools
import math
import subprocess
import sys

import pycrfsuite
import pytest
import structmin
from structmin import crfsuite

TIGHT = {"epsilon": 1e-9, "delta": 1e-11}


def filled(trainer, data, group=0):
    for items, labels in zip(*data, strict=True):
        trainer.append(items, labels, group)
    return trainer


def opened(module, path):
    tagger = module.Tagger()
    tagger.open(str(path))
    return tagger


def assert_same_answers(ours, theirs, X):
    assert ours.labels() == theirs.labels()
    for items in X:
        assert ours.tag(items) == theirs.tag(items)
        others = [theirs.labels()[place % 2] for place in range(len(items))]
        assert ours.probability(others) == pytest.approx(theirs.probability(others), rel=1e-9)
        for pair in itertools.product(theirs.labels(), range(len(items))):
            assert ours.marginal(*pair) == pytest.approx(theirs.marginal(*pair), abs=1e-12)


@pytest.fixture(scope="module")
def their_file(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("theirs") / "model"
    filled(pycrfsuite.Trainer(params={"c1": 0.2}, verbose=False), train).train(str(path))
    return path


def test_importing_and_training_need_no_other_package():
    program = """
import sys, structmin.crfsuite as crfsuite
trainer = crfsuite.Trainer(verbose=False)
trainer.append([["a"], ["b"]], ["X", "Y"])
trainer.train("")
print(sorted({"numpy", "scipy", "sklearn", "joblib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_every_public_name_is_found_on_first_use():
    assert all(getattr(structmin, name) and name in dir(structmin) for name in structmin.__all__)
    assert not hasattr(structmin, "Trainer")


@pytest.mark.parametrize(
    "items",
    [
        [],
        [[], {}, ["a", b"b"], {"a": 1}.keys(), ("c",)],
        [{"a": True, "b": -0.5, "c": "ö", b"d": b"e", "f": {"g": ["h"], "i": {"j"}, "k": 0}}],
        [{"a": "b\0c", "d": 2}],
        ["wö", "r"],
        "word",
    ],
)
def test_items_become_the_same_attributes(items):
    ours, theirs = crfsuite.ItemSequence(items), pycrfsuite.ItemSequence(items)
    assert (ours.items(), len(ours), repr(ours)) == (theirs.items(), len(theirs), repr(theirs))
    assert crfsuite.ItemSequence(ours).items() == crfsuite.ItemSequence(theirs).items()


def test_a_file_of_crfsuite_gives_its_answers(their_file, held_out):
    theirs = opened(pycrfsuite, their_file)
    assert_same_answers(opened(crfsuite, their_file), theirs, [*held_out[0], [["new"], []]])
    with crfsuite.Tagger().open_inmemory(their_file.read_bytes()) as ours:
        assert_same_answers(ours, theirs, map(pycrfsuite.ItemSequence, held_out[0]))


def test_info_and_dump_are_crfsuites(their_file, tmp_path, capsys):
    ours, theirs = opened(crfsuite, their_file), opened(pycrfsuite, their_file)
    info, expected = ours.info(), theirs.info()
    assert (info.header, info.labels) == (expected.header, expected.labels)
    assert info.attributes == expected.attributes
    assert info.transitions == pytest.approx(expected.transitions, abs=1e-6)
    assert info.state_features == pytest.approx(expected.state_features, abs=1e-6)
    ours.dump(tmp_path / "ours")
    theirs.dump(str(tmp_path / "theirs"))
    ours.dump()
    texts = [(tmp_path / name).read_text(encoding="utf-8") for name in ["ours", "theirs"]]
    assert sorted(texts[0].splitlines()) == sorted(texts[1].splitlines())
    assert capsys.readouterr().out == texts[0]


def test_probabilities_are_those_of_enumeration(their_file, held_out):
    tagger = opened(crfsuite, their_file)
    info, items = tagger.info(), crfsuite.ItemSequence(max(held_out[0], key=len)[:4])

    def weight(labels):
        score = sum(info.transitions.get(pair, 0) for pair in itertools.pairwise(labels))
        for item, label in zip(items.items(), labels, strict=True):
            score += sum(info.state_features.get((key, label), 0) * item[key] for key in item)
        return math.exp(score)

    weights = {labels: weight(labels) for labels in itertools.product(tagger.labels(), repeat=4)}
    total = sum(weights.values())
    tagger.set(items)
    assert tuple(tagger.tag()) == max(weights, key=weights.get)
    for labels in weights:
        assert tagger.probability(labels) == pytest.approx(weights[labels] / total)
    for label, place in itertools.product(tagger.labels(), range(4)):
        share = sum(weights[labels] for labels in weights if labels[place] == label) / total
        assert tagger.marginal(label, place) == pytest.approx(share)


@pytest.mark.parametrize(
    "params",
    [{}, {"c1": "0.3", "c2": 0.1, "feature.possible_transitions": 1}, {"feature.minfreq": 3}],
)
def test_training_finds_the_optimum_and_crfsuite_reads_it(params, train, held_out, tmp_path):
    ours = filled(crfsuite.Trainer(params=params, verbose=False), train)
    theirs = filled(pycrfsuite.Trainer(params=params | TIGHT, verbose=False), train)
    ours.train(tmp_path / "ours")
    theirs.train(str(tmp_path / "theirs"))
    last, optimum = ours.logparser.last_iteration, theirs.logparser.last_iteration["loss"]
    assert last["lower_bound"] - 1e-4 <= optimum <= last["loss"] + 1e-4 <= 1.002 * optimum
    read = opened(pycrfsuite, tmp_path / "ours")
    assert read.labels() == opened(pycrfsuite, tmp_path / "theirs").labels()
    assert_same_answers(opened(crfsuite, tmp_path / "ours"), read, held_out[0])
    weights = [*read.info().state_features.values(), *read.info().transitions.values()]
    assert last["active_features"] == len(weights)
    assert last["feature_norm"] == pytest.approx(math.hypot(*weights), abs=1e-4)


def test_crfsuite_finds_names_of_every_length(tmp_path):
    """Enough of them to collide in its hash tables, and to end at each byte of a hashed block."""
    names = [f"{number}{'é' * (number % 20)}" for number in range(2000)]
    labels = [f"label {'x' * (number % 30)}" for number in range(2000)]
    trainer = crfsuite.Trainer(params={"c2": 0.01}, verbose=False)
    filled(trainer, ([[[name]] for name in names], [[label] for label in labels]))
    trainer.train(tmp_path / "model")
    theirs = opened(pycrfsuite, tmp_path / "model")
    assert [theirs.tag([[name]])[0] for name in names] == labels
    assert all(theirs.marginal(label, 0) > 0 for label in theirs.labels())


def test_ties_fall_as_in_crfsuite(tmp_path):
    trainer = crfsuite.Trainer(params={"c1": 100}, verbose=False)
    filled(trainer, ([[["a"]], [["b"]], [["c"]]], [["Z"], ["X"], ["Y"]])).train(tmp_path / "model")
    ours, theirs = opened(crfsuite, tmp_path / "model"), opened(pycrfsuite, tmp_path / "model")
    assert ours.info().state_features == {}
    assert_same_answers(ours, theirs, [[["a"]] * count for count in range(1, 5)])


def test_an_exported_tagger_keeps_its_tags_and_its_temperature(train, held_out, tmp_path):
    tagger = structmin.Tagger(loss="hinge").fit(*train).fit_confidence(*held_out)
    tagger.save(tmp_path / "ours")
    tagger.save_crfsuite(tmp_path / "theirs")
    theirs = opened(pycrfsuite, tmp_path / "theirs")
    expected = tagger.predict(held_out[0], scheme=False, decode="best")
    assert [theirs.tag(items) for items in held_out[0]] == expected
    assert_same_answers(opened(crfsuite, tmp_path / "ours"), theirs, held_out[0])


def test_a_model_of_words_tags_words(tmp_path):
    X, y = [["Oslo", "sleeps"], ["rain", "in", "Bergen"]], [["LOC", "O"], ["O", "O", "LOC"]]
    structmin.Tagger().fit(X, y).save(tmp_path / "model")
    tagger = opened(crfsuite, tmp_path / "model")
    assert tagger.tag() == []
    assert [tagger.tag(words) for words in X] == y
    assert tagger.info().header["size"] == str((tmp_path / "model").stat().st_size)


@pytest.mark.parametrize("algorithm", ["lbfgs", "L2SGD", "ap", "passive-aggressive", "arow"])
def test_the_parameters_are_crfsuites(algorithm):
    ours, theirs = crfsuite.Trainer(algorithm), pycrfsuite.Trainer(algorithm)
    for trainer in [ours, theirs]:
        trainer.set_params({"max_iterations": "7", "feature.possible_states": 1})
    assert repr(ours.get_params()) == repr(theirs.get_params())
    assert all(ours.help(name) for name in theirs.params())
    ours.select("lbfgs")
    assert ours.get_params() == pycrfsuite.Trainer().get_params()


def test_the_hooks_get_the_log_and_the_holdout_is_scored(train, held_out, tmp_path, capsys):
    class Watched(crfsuite.Trainer):
        def on_iteration(self, log, info):
            print(log, end="")
            seen.append(info)

    seen, trainer = [], filled(filled(Watched(), train), held_out, group=1)
    trainer.train(tmp_path / "model", holdout=1)
    log, last = trainer.logparser, trainer.logparser.last_iteration
    assert capsys.readouterr().out == "".join(log.log)
    assert seen == log.iterations and len(seen) > 2 and seen[0]["loss"] > last["loss"]

    theirs = pycrfsuite._logparser.TrainLogParser()
    for line in log.log:
        theirs.feed(line)
    assert theirs.events == log.events and log.featgen_percent == 100
    assert theirs.last_iteration.items() <= last.items()

    tagger = opened(crfsuite, tmp_path / "model")
    guesses = [tagger.tag(items) for items in held_out[0]]
    scores = structmin.metrics.flat_classification_report(held_out[1], guesses, output_dict=True)
    assert last["item_accuracy_float"] == scores["accuracy"]
    assert last["avg_f1"] == pytest.approx(scores["macro avg"]["f1-score"], abs=1e-6)
    assert last["scores"]["O"].recall == pytest.approx(scores["O"]["recall"], abs=1e-4)
    assert last["instance_accuracy_float"] == structmin.metrics.sequence_accuracy_score(
        held_out[1], guesses
    )
    filled(crfsuite.Trainer(verbose=False), train).train(tmp_path / "alone")
    assert (tmp_path / "alone").read_bytes() == (tmp_path / "model").read_bytes()


def test_a_log_of_crfsuite_is_read_alike(train, held_out):
    trainer = pycrfsuite.Trainer(params={"max_iterations": 3}, verbose=False)
    filled(filled(trainer, train), held_out, group=1).train("", holdout=1)
    ours = crfsuite.TrainLogParser()
    for line in trainer.logparser.log:
        ours.feed(line)
    assert (ours.events, ours.iterations) == (
        trainer.logparser.events,
        trainer.logparser.iterations,
    )
    assert ours.featgen_num_features == trainer.logparser.featgen_num_features


def test_a_hook_that_raises_ends_training_and_leaves_the_file(train, tmp_path):
    class Impatient(crfsuite.BaseTrainer):
        def __init__(self):
            """It does not call that of its base."""

        def message(self, message):
            if message.startswith("Loss"):
                raise TimeoutError

    (tmp_path / "model").write_text("earlier")
    with pytest.raises(TimeoutError):
        filled(Impatient(), train).train(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_marks_are_plain_labels(tmp_path):
    labels, trainer = ["?", "_", "-100", "O"], crfsuite.Trainer(verbose=False)
    items = [[label] for label in labels]
    filled(trainer, ([items] * 5, [labels] * 5)).train(tmp_path / "model")
    assert opened(crfsuite, tmp_path / "model").tag(items) == labels


def test_a_trainers_mistakes_are_named(train, tmp_path):
    trainer = crfsuite.Trainer(verbose=False)
    with pytest.raises(crfsuite.CRFSuiteError, match="no examples"):
        trainer.train(tmp_path / "model")
    filled(trainer, train)
    for mistake, error, message in [
        (lambda: trainer.append([["a"]], []), ValueError, "sentence 80: 1 tokens, but 0 labels"),
        (lambda: trainer.append([["a"]], [None]), TypeError, "sentence 80: the label of token 0"),
        (lambda: trainer.append([{"a": None}], "X"), TypeError, 'token 0: feature "a"'),
        (lambda: trainer.set("c3", 1), ValueError, "lbfgs has no parameter 'c3'"),
        (lambda: trainer.set("c1", "much"), ValueError, "c1 must be a number"),
        (lambda: trainer.select("newton"), ValueError, "none of lbfgs"),
        (lambda: trainer.train(tmp_path / "absent" / "model"), FileNotFoundError, "absent"),
    ]:
        with pytest.raises(error, match=message):
            mistake()
    assert not list(tmp_path.iterdir())
    trainer.set_params({"epsilon": 0.1, "period": trainer.get("period")})
    with pytest.warns(UserWarning, match="no effect: epsilon$"):
        trainer.train("")


def test_a_taggers_mistakes_are_named(their_file, tmp_path):
    structmin.Classifier().fit([[0.0], [1.0]], [0, 1]).save(tmp_path / "classifier")
    tagger = opened(crfsuite, their_file)
    tagger.set([["bias"]])
    for mistake, message in [
        (lambda: tagger.open(tmp_path / "classifier"), "classifier: this is a classifier"),
        (lambda: tagger.open_inmemory(their_file.read_bytes()[:-1]), "damaged"),
        (lambda: tagger.marginal("O", -1), "no position -1 in 1 items"),
        (lambda: tagger.marginal("Q", 0), "`Q` is no label"),
        (lambda: tagger.probability(["Q"]), "`Q`, at item 1, is no label"),
        (lambda: tagger.probability(["O", "O"]), "expected 1 labels, found 2"),
        (lambda: tagger.close() or tagger.tag([]), "call open first"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()
