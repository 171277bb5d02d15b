import pytest

from bd_runtime.errors import InputError
from bd_trainer.tasks import MissingDataError, builtin_tasks, find_task, resolve

MANIFEST = """\
file,bearing,label,condition,rate_hz
a.wav,A,healthy,1,8000
b.wav,B,inner,1,8000
c.wav,C,outer,2,8000
d.wav,D,,3,4000
"""
OWN = 'kind = "diagnoser"\nsource.condition = [1, 2]\ntarget.condition = 3\n'


@pytest.fixture
def load(tmp_path):
    (tmp_path / "manifest.csv").write_text(MANIFEST)
    for name in "abcd":
        (tmp_path / f"{name}.wav").touch()

    def load(text, data=tmp_path / "no-data", rate_hz=None):
        (tmp_path / "pump 7.toml").write_text(text)
        return resolve(find_task(tmp_path / "pump 7.toml"), data, rate_hz)

    return load


def names(clips):
    return [clip.name for clip in clips]


@pytest.mark.parametrize("name", builtin_tasks())
def test_a_built_in_task_resolves_or_names_the_data_it_lacks(name, data):
    lacking = {"S": "seu", "P": "paderborn"}.get(name[0])
    if lacking and not (data / lacking).exists():
        with pytest.raises(MissingDataError, match=f"{name} needs the dataset '{lacking}'"):
            resolve(find_task(name), data)
        return
    task = resolve(find_task(name.lower()), data)
    assert all(clip.entry.label is None for clip in task.target)
    if task.kind == "diagnoser":
        assert {clip.entry.label for clip in task.source} == set(task.classes)
        assert {clip.entry.label for clip in task.test} > set(task.classes)


def test_c3_is_the_papers_and_its_test_follows_what_it_adapts_to(data):
    task = resolve(find_task("C3"), data)
    assert sorted(clip.entry.file for clip in task.source) == [
        f"{number}.flac" for number in (105, 130, 169, 197, 234, 97)
    ]
    assert len(task.target) == len(task.test) == 10
    adapted, tested = task.target[1], task.test[1]
    whole = adapted.open().signal()
    cut = adapted.gap_free_runs(12_000)[0].shape[1]
    assert cut == round(0.6 * whole.shape[1])
    assert (tested.gap_free_runs(12_000)[0] == whole[:, cut:]).all()


def test_the_folds_score_each_life_once_and_never_train_on_it(data):
    folds = [resolve(find_task(f"L{fold}"), data) for fold in range(4)]
    scored = [name for fold in folds for name in names(fold.test)]
    assert len(scored) == len(set(scored)) == 13
    for fold in folds:
        assert not set(names(fold.test)) & set(names(fold.source + fold.target))
        assert {clip.dataset for clip in fold.source + fold.target} == {"femto"}


def test_b_tasks_test_other_damaged_bearings(data):
    for number in range(6):
        task = resolve(find_task(f"B{number}"), data)
        assert set(names(task.source)) & set(names(task.test)) == {"Normal"}


def test_a_users_file_reads_the_folder_it_lies_in(load):
    task = load("\ufeff" + OWN)
    assert (task.name, task.classes) == ("pump 7", ("healthy", "inner", "outer"))
    assert (names(task.source), names(task.target)) == (["A", "B", "C"], ["D"])
    assert task.common_rate_hz() == 4000
    assert load(OWN + "rate = 3000", rate_hz=2000).common_rate_hz() == 2000


def test_letter_case_makes_no_other_class_or_bearing(load, tmp_path):
    (tmp_path / "manifest.csv").write_text(MANIFEST.replace("outer", "Inner"))
    task = load(OWN + "classes = ['Healthy', 'INNER']\ntarget.bearing = 'd'")
    assert task.classes == ("healthy", "inner")
    assert names(task.source + task.target) == ["A", "B", "C", "D"]


def test_an_accent_may_be_spelled_either_way_and_the_kind_in_any_case(load, tmp_path):
    (tmp_path / "manifest.csv").write_text(MANIFEST.replace("D,", "Zo\u00eb,"))
    task = load(OWN.replace("diag", "Diag") + 'target.bearing = "Zoe\\u0308"')
    assert names(task.target) == ["Zo\u00eb"]


@pytest.mark.parametrize(
    ("adapted", "tested", "apart"),
    [("", "1", False), ("drive", "2", False), ("FAN", "fan", False), ("fan", "2", True)],
)
def test_a_channel_is_the_same_however_it_is_named(load, tmp_path, adapted, tested, apart):
    (tmp_path / "two.csv").write_text("fan,drive\n" + "0.1,0.2\n0.3,-0.1\n-0.2,0.4\n" * 50)
    rows = [f"{row},," for row in MANIFEST.splitlines()[1:]]
    rows += [f"two.csv,E,,4,8000,g,{adapted}", f"two.csv,F,,5,8000,g,{tested}"]
    header = "file,bearing,label,condition,rate_hz,unit,channel"
    (tmp_path / "manifest.csv").write_text("\n".join([header, *rows]))
    text = OWN.replace("= 3", "= 4") + "test.condition = 5"
    if apart:
        assert names(load(text).test) == ["F"]
    else:
        with pytest.raises(InputError, match="both `target` and `test`"):
            load(text)


def test_a_task_may_span_datasets(load, data):
    text = 'kind = "detector"\nsource = [{dataset = "femto", condition = 3}, {dataset = "ims"}]\n'
    task = load(text + 'target.file = "a.wav"', data)
    assert names(task.source + task.target) == ["Bearing3_1", "Test2_1", "A"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OWN + "clases = []", "`clases`"),
        (OWN + "source.baering = 1", "`baering` - at `source`"),
        (OWN + "rate = '8k'", "at `rate`"),
        (OWN + "rate = 8000", "1000 to 4000 Hz"),
        (OWN + "version = 2", "newer"),
        (OWN + "name = '../up'", "`name` is"),
        (OWN + "classes = ['healthy', 'ball']", "`classes` has 'ball'"),
        (OWN + "classes = ['healthy']", "at least two"),
        (OWN + "test.bearing = 'A'", "both `source` and `test`"),
        (OWN + "test.bearing = 'D'", "both `target` and `test`"),
        (OWN + "target.bearing = ['D', 'E']", "`bearing` is 'E'"),
        (OWN + "folder = 'elsewhere'", "there is no"),
        (OWN + "folder = '.'\ndataset = 'cwru'", "both `dataset` and `folder`"),
        (OWN.replace("= 3", "= 2"), "both `source` and `target`"),
        ("source = {}", "`kind`"),
        ("kind = diagnoser", "not TOML"),
    ],
)
def test_a_wrong_task_file_is_refused_by_its_key(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
