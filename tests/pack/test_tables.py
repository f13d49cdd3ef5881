"""`dlpack build` on tables of labels."""

import csv
import json

import pytest
from support.label_files import SAVED_AS, Packer, as_bytes, images
from support.packing import picture, tar_bytes, zip_bytes

TINY = picture(size=(8, 8))
PETS = {"a.jpg": "cat", "b.jpg": "dog"}


@pytest.fixture
def pack(dlpack, tmp_path):
    return Packer(dlpack, tmp_path)


def table(text, name="labels.csv"):
    return images("a.jpg", "b.jpg") | {name: text}


def jsonl(*rows):
    return table("".join(json.dumps(row) + "\n" for row in rows), "metadata.jsonl")


def values(packed, field):
    return [*packed.column(field).values()]


def read_csv(path, **options):
    return list(csv.reader(path.read_text().splitlines(), **options))


# ---- The shared tables


def test_cifar_without_a_header(pack, data):
    folder = data / "tables/cifar_with_images"
    expected = {f"train/{name}": label for name, label in read_csv(folder / "trainLabels.csv")}
    assert pack(folder).names("label") == expected and len(expected) == 50


def test_kaggle_ids_without_extension(pack, data):
    path = data / "tables/kaggle_id_label/trainLabels.csv"
    packed = pack(data / "tables/cifar_with_images/train", "--labels", path)
    assert packed.names("label") == {f"{name}.png": label for name, label in read_csv(path)[1:]}


def test_bccd_has_a_row_for_each_box(pack, data):
    path, expected = data / "tables/bccd_boxes/test.csv", {}
    for name, kind, x1, x2, y1, y2 in read_csv(path)[1:]:
        expected.setdefault(name, []).append((kind, [*map(float, (x1, y1, x2, y2))]))
    packed = pack(data / "voc-bccd/JPEGImages", "--labels", path)
    names, boxes = packed.names("box_labels"), packed.column("boxes")
    assert {key: [*zip(names[key], boxes[key], strict=True)] for key in boxes} == expected
    assert (len(boxes), sum(map(len, boxes.values()))) == (3, 50)


def test_caffe_numbers_stay_unchanged(pack, data):
    path = data / "tables/caffe_imagenet/val.txt"
    expected = {name: int(label) for name, label in read_csv(path, delimiter=" ")}
    assert pack(dict.fromkeys(expected, TINY), "--labels", path).column("label") == expected
    assert (len(expected), len(set(expected.values()))) == (50, 15)


def test_hugging_face_captions(pack, data):
    text = (data / "tables/hf_jsonl/metadata.jsonl").read_text()
    expected = {row["file_name"]: row["text"] for row in map(json.loads, text.splitlines())}
    packed = pack(dict.fromkeys(expected, TINY) | {"metadata.jsonl": text})
    assert packed.column("text") == expected and len(expected) == 9


def test_planet_tags(pack, data):
    path = data / "tables/planet_multilabel/train_v2.csv"
    expected = {f"{name}.jpg": tags.split() for name, tags in read_csv(path)[1:]}
    packed = pack(dict.fromkeys(expected, TINY), "--labels", path)
    assert packed.names("multi_label") == expected
    assert (len(expected), len(packed.classes)) == (50, 13)


# ---- Reading


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na.jpg,cat\nb.jpg,dog\n",
        "a.jpg,cat\nb.jpg,dog\n",
        "cat;a\ndog;b\n",
        "Class \tFile Name\ncat\t./a.jpg\ndog\tC:\\photos\\b.jpg\n",
        "a.jpg cat\nb.jpg   dog\n",
        "image label\na.jpg cat\nb.jpg dog\n",
        "Our pets\n\nid\tlabel\tx\na\tcat\nb\tdog\n",
        "id|breed\na|cat\nb|dog\n",
        '"id", "label",\n"a", " cat ",\n,,\n \n"b", "dog",\n,,\n',
        ",id,label\n0,a,cat\n1,b,dog\n",
        "sep=;\nid;label\na;cat\nb;dog\n",
        "Our pets,\nExported:,2024\n\nid,label\na,cat\nb,dog\n",
        "Our pets\nPet,Kind\na,cat\nb,dog\n",
        '{"file": "a", "label": "cat"}\n\n{"label": "dog", "file": "b"}',
        '[{"file": "a", "label": "cat"},\n{"file": "b", "label": "dog"}]',
    ],
)
def test_ways_to_write_one_table(pack, text):
    packed = pack(table(text))
    assert packed.names("label") == PETS and [*packed.types] == ["image", "label"]


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize(
    "text",
    [
        "file,label\na.jpg,café noir\nb.jpg,dog\n",
        "a.jpg café noir\nb.jpg dog\n",
        '{"file": "a", "label": "café noir"}\n{"file": "b", "label": "dog"}\n',
    ],
)
def test_files_as_people_save_them(pack, text, way):
    packed = pack(table(SAVED_AS[way](text), "labels.txt"))
    assert packed.names("label") == PETS | {"a.jpg": "café noir"}


def test_quotes(pack):
    def texts(text):
        return values(pack(table(text)), "text")

    assert texts('id,text\na,"one, ""two""\nthree"\nb,x\n') == ['one, "two"\nthree', "x"]
    assert texts('id,text\na,a 5" nail\nb,"x, y"\n') == ['a 5" nail', "x, y"]
    assert texts('id\ttext\na\t"Stop, he said\nb\t"Go" on\n') == ['"Stop, he said', '"Go" on']


def test_names_with_spaces_in_a_caffe_list(pack):
    files = images("my cat 1.jpg", "b.jpg") | {"list.txt": "my cat 1.jpg 7\nb.jpg 900\n"}
    assert pack(files).column("label") == {"my cat 1.jpg": 7, "b.jpg": 900}


def test_a_header_over_numbers_separated_by_spaces(pack):
    packed = pack(table("image x1 y1 x2 y2\na.jpg 1 2 5 6\n", "boxes.txt"))
    assert values(packed, "boxes") == [[[1, 2, 5, 6]]]


def test_numbers_that_happen_to_name_images(pack):
    files = images("0.jpg", "1.jpg", "2.jpg")
    for text in "2,0\n1,0\n", ",label,id\n0,0,2\n1,0,1\n", "id,image_id,label\n0,2,0\n1,1,0\n":
        assert pack(files | {"labels.csv": text}).column("label") == {"2.jpg": 0, "1.jpg": 0}


def test_leading_zeros_are_never_dropped(pack):
    files = images("007.jpg", "7.jpg", "08.jpg")
    packed = pack(files | {"t.csv": "id,label,zip\n007,01,02134\n7,1,10001\n"})
    assert packed.names("label") == {"007.jpg": "01", "7.jpg": "1"}
    assert values(packed, "zip") == ["02134", "10001"] and "'01'" in packed.said
    assert "leading zeros" in pack.refused(files | {"t.csv": "id,label\n7,a\n8,b\n"})


# ---- Labels


@pytest.mark.parametrize(
    ("header", "cell", "options"),
    [
        ("tags", "cat dog", []),
        ("labels", "cat|dog", []),
        ("label", "\"['cat', 'dog']\"", []),
        ("label", '"cat, dog"', ["--column", "labels=label"]),
        ("kind", "cat\na,dog", ["--column", "labels=kind"]),
    ],
)
def test_several_labels(pack, header, cell, options):
    packed = pack(table(f"id,{header}\na,{cell}\nb,\n"), *options)
    assert packed.names("multi_label") == {"a.jpg": ["cat", "dog"], "b.jpg": []}


def test_several_numbers_stay_unchanged(pack):
    packed = pack(jsonl({"file_name": "a.jpg", "labels": [4, 1]}, {"file_name": "b.jpg"}))
    assert values(packed, "multi_label") == [[4, 1], []] and len(packed.classes) == 5


@pytest.mark.parametrize(
    "rows", ["label\na,hot dog\nb,hot\nc,dog", "labels\na,hot dog", "label\na,3 5", "label\na,x|y"]
)
def test_one_label_or_several_is_not_guessed(pack, rows):
    files, name = table(f"id,{rows}") | images("c.jpg"), rows.split()[0]
    said = pack.refused(files)
    assert "labels.csv:2: " in said and f"--column labels={name}" in said
    cell = rows.splitlines()[1][2:]
    assert pack(files, "--column", f"label={name}").names("label")["a.jpg"] == cell


@pytest.mark.parametrize("other", ["Café", "café.", "\uff43afé"])
def test_labels_that_look_alike_get_a_note(pack, other):
    packed = pack(table(f"id,label\na,café\nb,{other}\n"))
    assert len(packed.classes) == 2 and "spelled differently" in packed.said


def test_an_accent_may_be_a_character_of_its_own(pack):
    assert pack(table("id,label\na,café\nb,cafe\u0301\n")).classes == ["café"]


def test_one_slip_does_not_renumber_numeric_labels(pack):
    files = table("a.jpg 17\nb.jpg 5\nc.jpg 1O\n") | images("c.jpg")
    assert "labels.csv:3: the label '1O'" in pack.refused(files)
    assert pack(files, "--column", "label=2").classes == ["17", "1O", "5"]


def test_numeric_labels(pack):
    files = table("id,label\na,2.0\nb,NaN\n") | {"names": "x\ny\nz\n"}
    packed = pack(files, "--classes", "{}/names")
    assert values(packed, "label") == [2, None] and packed.classes == ["x", "y", "z"]
    assert "labels.csv:2: there is no class 2" in pack.refused(
        files | {"names": "x"}, "--classes", "{}/names"
    )
    assert values(pack(table("id,target\na,0.5\nb,2\n")), "target") == [0.5, 2]


# ---- Further fields


def test_columns_become_fields_of_their_own_names(pack):
    packed = pack(table("id,age,score,ok,caption,width,no\na,3,0.5,True,12,7,\nb,,n/a,false,,8,\n"))
    expected = {"age": [3, None], "score": [0.5, None], "ok": [True, False]}
    expected |= {"caption": ["12", None], "table_width": [7, 8]}
    assert {name: values(packed, name) for name in [*packed.types][1:]} == expected
    assert packed.types["age"] == "int64?" and "table_width" in packed.said


def test_json_keeps_its_types(pack):
    row = {"file_name": "a.jpg", "code": "12", "big": 2**62 + 1, "v": [1, 2.5], "m": {"by": "x"}}
    (found,) = pack(jsonl(row | {"deep": [[1], [2]]})).rows
    assert [found[name] for name in ("code", "big", "v", "m_by")] == [
        "12",
        2**62 + 1,
        [1, 2.5],
        "x",
    ]
    assert [*map(json.loads, found["deep"])] == [[1], [2]]


def test_several_rows_about_an_image_are_gathered(pack):
    packed = pack(table("image,caption,label\na,one,cat\nb,two,dog\na,three,cat\n", "captions.txt"))
    assert values(packed, "caption") == [["one", "three"], ["two"]]
    assert packed.names("label") == PETS


def test_decimal_commas_only_where_they_are_certain(pack):
    packed = pack(table("id;score\na;0,5\nb;1,234\n"))
    assert values(packed, "score") == [0.5, 1.234] and "decimal commas" in packed.said
    for a, b in ("1", "1,234"), ("0.5", "1,5"), ("0,5", "1.234,5"):
        files = table(f"id;score\na;{a}\nb;{b}\n")
        assert f"labels.csv:3: '{b}'" in pack.refused(files)
        assert values(pack(files, "--column", "text=score"), "score") == [a, b]


def test_a_stray_word_among_numbers_gets_a_note(pack):
    packed = pack(table("id,score\na,1\nb,#DIV/0!\n"))
    assert values(packed, "score") == ["1", "#DIV/0!"] and "labels.csv:3" in packed.said


# ---- Boxes


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("filename,width,height,class,xmin,ymin,xmax,ymax\na,200,100,cat,50,25,150,75", ""),
        ("y2,x2,y1,x1,label,id\n75,150,25,50,cat,a", ""),
        ("id,x0,y0,x1,y1,label\na,50,25,150,75,cat", ""),
        ("id,x,y,width,height,kind\na,50,25,100,50,cat", ""),
        ("id,bbox_x,bbox_y,bbox_width,bbox_height,label_name\na,50,25,100,50,cat", ""),
        ("id,x_center,y_center,w,h,label\na,0.5,0.5,0.5,0.5,cat", ""),
        ("ImageID;LabelName;XMin;XMax;YMin;YMax\na;cat;0,25;0,75;0,25;0,75", ""),
        ('id,bbox,label\na,"[50, 25, 100, 50]",cat', "xywh=bbox"),
        ("a.jpg,50,25,150,75,cat", "x1=2 y1=3 x2=4 y2=5 label=6"),
        ("id,x,y,w,h,label\na,0.5,0.5,0.5,0.5,cat", "cx=x cy=y"),
    ],
)
def test_ways_to_write_a_box(pack, text, columns):
    packed = pack(table(text), *(f"--column={column}" for column in columns.split()))
    assert packed.column("boxes") == {"a.jpg": [[50, 25, 150, 75]]}
    assert packed.classes == ["cat"] and [*packed.types] == ["image", "boxes", "box_labels"]
    if columns:
        assert "--column" in pack.refused(table(text))


def test_columns_beside_boxes(pack):
    header = "id,x1,y1,x2,y2,label,score,site,difficult\n"
    packed = pack(table(header + "a,1,1,5,5,cat,3,N,1\nb,,,,,nothing,,S,\na,2,2,6,6,dog,,N,0\n"))
    assert packed.classes == ["cat", "dog"]
    assert values(packed, "score") == [[3, None], []]
    assert values(packed, "difficult") == [[True, False], []]
    assert values(packed, "site") == ["N", "S"]


@pytest.mark.parametrize(
    "objects",
    [
        {"bbox": [[1, 2, 3, 4], [5, 5, 5, 5]], "category": [3, 0], "id": [8, 9]},
        [{"bbox": [1, 2, 3, 4], "category": 3, "id": 8}, {"id": 9, "category": 0, "bbox": [5] * 4}],
    ],
)
def test_hugging_face_objects(pack, objects):
    packed = pack(
        jsonl({"file_name": "a.jpg", "objects": objects}, {"file_name": "b.jpg", "objects": []})
    )
    assert values(packed, "boxes") == [[[1, 2, 4, 6], [5, 5, 10, 10]], []]
    assert values(packed, "box_labels") == [[3, 0], []]
    assert values(packed, "objects_id") == [[8, 9], []]


# ---- Finding tables, and splits


@pytest.mark.parametrize("archive", [tar_bytes, zip_bytes])
def test_metadata_in_the_folders_of_an_archive(pack, archive):
    files = images("train/1.jpg", "test/1.jpg")
    files |= {f"{s}/metadata.csv": f"file_name,text\n1.jpg,{s}\n" for s in ("train", "test")}
    source = pack.write({"set": archive(as_bytes(files))}) / "set"
    assert "--split" in pack.refused(source)
    assert pack(source, "--split", "test").column("text") == {"test/1.jpg": "test"}


def test_a_table_may_have_the_name_of_an_image(pack):
    assert pack(table("a.jpg,cat\nb.jpg,dog\n", "a.csv")).names("label") == PETS


def test_a_kaggle_download(pack):
    files = images("train/1.png", "test/1.png", "test/2.png")
    files |= {"trainLabels.csv": "id,label\n1,cat\n", "sampleSubmission.csv": "id,label\n2,cat\n"}
    assert pack(files).names("label") == {"train/1.png": "cat"}


def test_a_column_of_splits(pack):
    files = table("id,label,split\na,cat,train\nb,dog,valid\n")
    assert pack(files, "--split", "val", "--missing", "empty").column("label") == {"b.jpg": 1}
    assert values(pack(files), "split") == ["train", "valid"]
    assert "train, valid" in pack.refused(files, "--split", "test")


def test_several_tables_are_joined_only_when_named(pack):
    files = table("id,label\na,cat\nb,dog\n") | {"ages.csv": "age,file\n4,b.jpg\n"}
    assert "--labels" in pack.refused(files)
    packed = pack(files, "--labels", "{}/labels.csv", "--labels", "{}/ages.csv")
    assert packed.names("label") == PETS and packed.column("age") == {"a.jpg": None, "b.jpg": 4}


def test_class_folders_with_text_files(pack):
    folders = images("cat/a.jpg", "dog/b.jpg")
    others = {
        "notes.csv": "x,y\n1,2\n",
        "list.txt": "cat/a.jpg\n",
        "cat/boxes.txt": "a.jpg 1 2 3 4",
    }
    assert pack(folders | others).classes == ["cat", "dog"]
    assert "--from table" in pack.refused(folders | {"labels.csv": "a.jpg,x\nb.jpg,y\n"})


# ---- Mistakes


@pytest.mark.parametrize(
    "text", ["", "id,label\n", "id,label\n01,cat\n", "id,label\na,cat\0\nb,dog\n"]
)
def test_a_failed_table_never_gives_images_without_labels(pack, text):
    assert "labels.csv" in pack.refused(table(text))
    assert "labels.csv" in pack.refused(table(text), "--from", "table")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,label\na,cat\nz,dog\n", "no image 'z'"),
        ("id,label\na,cat\n,dog\n", "no image ''"),
        ("id,label\na,cat\na,dog\n", "line 2 gives this image another label"),
        ("id,score\na,1\nb,0,5\n", "more cells"),
        ('id,text\na,x\nb,"open\na,y\n', "quotation mark"),
        ("id,x1,y1,x2,y2\na,1,1,5,5\nb,1,,5,5\n", "lacks its y1"),
        ("id,x1,y1,x2,y2\na,1,1,5,5\nb,1,1,5px,5\n", "x2 is '5px'"),
        ("id,x1,y1,x2,y2,label\na,1,1,5,5,cat\nb,1,1,5,5,\n", "label needs a value"),
        ('{"id": "a", "n": 1}\n\n{"id": "b", "n": \n', ""),
        ('{"id": "a", "n": 1}\n\n{"id": "b", "objects": {"bbox": [[1, 2, 3]]}}\n', "3 numbers"),
    ],
)
def test_a_wrong_row_is_named_by_line(pack, text, cause):
    said = pack.refused(table(text))
    assert "labels.csv:3: " in said and cause in said


def test_a_first_row_without_its_image_is_no_header(pack):
    assert "labels.csv:1: " in pack.refused(table("gone,cat\na,cat\nb,dog\n"))


def test_bad_rows_can_be_left_out(pack):
    assert [*pack(table("gone.jpg,x\na.jpg,cat\n"), "--missing", "skip").column("label")] == [
        "a.jpg"
    ]
    boxes = table("id,x1,y1,x2,y2\na,1,1,5,5\nb,1,1,5,5\nb,1,1,?,5\n")
    assert [*pack(boxes, "--on-error", "skip").column("boxes")] == ["a.jpg"]


@pytest.mark.parametrize(
    ("text", "option", "cause"),
    [
        ("id,label\n", "text=label", "no rows"),
        ("id,n,n\na,1,2\n", "text=n", "two columns"),
        ("id,label\na,cat\n", "label=lable", "nearest is label"),
        ("id,label\na,cat\n", "colour=label", "ROLE=NAME"),
        ("id,x1,y1,x2,lower\na,1,1,5,5\n", "text=lower", "only some columns"),
    ],
)
def test_a_table_that_cannot_be_used(pack, text, option, cause):
    assert cause in pack.refused(table(text), "--labels", "{}/labels.csv", "--column", option)


@pytest.mark.parametrize("again", ["cat", "dog"])
def test_several_rows_of_an_absent_image_are_left_out(pack, again):
    files = table(f"file,label\na.jpg,cat\ngone.jpg,cat\ngone.jpg,{again}\nb.jpg,dog\n")
    packed = pack(files, "--missing", "skip")
    assert packed.names("label") == PETS and "1 labelled image not found" in packed.said


def test_control_characters_in_a_header_become_underscores(pack):
    assert values(pack(table("file,é\x92\x7f\na.jpg,1\nb.jpg,2\n")), "é__") == [1, 2]


@pytest.mark.parametrize("split", [",", " "])
def test_a_split_without_a_name_is_refused(pack, split):
    files = images("val/a.jpg") | {"val/metadata.csv": "file_name,label\na.jpg,cat\n"}
    assert "names no split" in pack.refused(files, "--split", split)
