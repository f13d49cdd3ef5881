"""`dlpack build` on Pascal VOC."""

import io
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support.label_files import SAVED_AS, SIZE, Packer, as_bytes, images
from support.packing import tar_bytes, zip_bytes

CORNERS = ("xmin", "ymin", "xmax", "ymax")


@pytest.fixture
def pack(dlpack, tmp_path):
    return Packer(dlpack, tmp_path)


def bndbox(box):
    return (
        f"<bndbox>{''.join(f'<{t}>{v}</{t}>' for t, v in zip(CORNERS, box, strict=True))}</bndbox>"
    )


def thing(name, box=(1, 2, 30, 40), more=""):
    return f"<object><name>{name}</name>{more}{bndbox(box)}</object>"


def xml(*lines):
    return "\n".join(["<annotation>", *lines, "</annotation>\n"])


def one(content):
    return {**images("a.jpg"), "a.xml": content}


def dataset(top="", **classes):
    files = {f"{top}Annotations/{stem}.xml": xml(thing(name)) for stem, name in classes.items()}
    return files | images(*(f"{top}JPEGImages/{stem}.jpg" for stem in classes))


def mask(value):
    image, out = Image.new("P", SIZE, value), io.BytesIO()
    image.putpalette(list(range(256)) * 3)
    image.save(out, "PNG")
    return out.getvalue()


def test_bccd_matches_its_xml(pack, data):
    packed = pack(data / "voc-bccd")
    names = packed.names("box_labels")
    assert Counter(sum(names.values(), [])) == {"RBC": 809, "WBC": 53, "Platelets": 70}
    assert len(packed.rows) == 48
    for path in (data / "voc-bccd/Annotations").iterdir():
        objects, key = ElementTree.parse(path).findall("object"), f"JPEGImages/{path.stem}.jpg"
        assert names[key] == [o.findtext("name") for o in objects]
        expected = [[float(o.findtext(f"bndbox/{tag}")) for tag in CORNERS] for o in objects]
        assert packed.column("boxes")[key] == expected
    assert sum(b[0] == b[2] for row in packed.rows for b in row["boxes"]) == 2


@pytest.mark.parametrize(
    ("split", "count"), [("train", 28), ("val", 10), ("trainval", 38), ("test", 10)]
)
def test_bccd_splits(pack, data, split, count):
    packed = pack(data / "voc-bccd", "--split", split)
    listed = (data / f"voc-bccd/ImageSets/Main/{split}.txt").read_text().split()
    assert set(packed.column("boxes")) == {f"JPEGImages/{stem}.jpg" for stem in listed}
    assert len(packed.rows) == count


def test_voc2012_numbers_boxes_as_its_masks(pack, data):
    packed = pack(data / "voc2012")
    assert [*packed.names("box_labels").values()] == [["dog", "chair"], ["person"]]
    assert packed.rows[1]["boxes"] == [pytest.approx([130, 45.7, 375, 470])]
    assert packed.types["mask"] == "mask?"
    assert packed.rows[1]["mask"] is None
    values = np.unique(Image.open(data / "voc2012/SegmentationClass/2007_000063.png"))
    assert set(packed.rows[0]["box_labels"]) == set(values) - {0, 255}


@pytest.mark.parametrize("archive", [tar_bytes, zip_bytes])
def test_the_devkit_is_read_from_an_archive(pack, archive):
    files = dataset("VOCdevkit/VOC2012/", a="cat", b="dog")
    files["VOCdevkit/VOC2012/ImageSets/Main/val.txt"] = "b\n"
    source = pack.write({"voc": archive(as_bytes(files))}) / "voc"
    assert [*pack(source, "--split", "val").names("box_labels").values()] == [["dog"]]


def test_labels_beside_the_images_or_elsewhere(pack):
    labels = {"a.xml": xml(thing("cat")), "b.xml": xml()}
    photos = images("a.jpg", "b.png", "c.jpg")
    archive = pack.write({"a.zip": zip_bytes(photos | labels)}) / "a.zip"
    for packed in (
        pack(photos | labels),
        pack(archive),
        pack(photos, "--labels", pack.write(labels)),
    ):
        assert packed.names("box_labels") == {"a.jpg": ["cat"], "b.png": []}
    assert len(pack(photos | labels, "--missing", "empty").rows) == 3


def test_parts_and_actions_are_no_objects(pack):
    inner = f"<part><name>head</name>{bndbox((5, 5, 9, 9))}</part><actions><name>x</name></actions>"
    packed = pack(one(xml("<owner><name>Ann</name></owner>", thing("person", more=inner))))
    assert packed.classes == ["person"]
    assert packed.rows[0]["boxes"] == [[1, 2, 30, 40]]


def test_coordinates_and_difficult_are_stored_as_written(pack):
    flags = ["1", "0", "True", "", "Unspecified"]
    boxes = [[0.5, 1.25, 9, 9], [9, 9, 2, 2], [5, 5, 5, 5], [-3, 0, 900, 9], [0, 0, 1, 1]]
    things = [
        thing("a", b, f"<difficult>{f}</difficult>") for b, f in zip(boxes, flags, strict=True)
    ]
    (row,) = pack(one(xml(*things))).rows
    assert row["boxes"] == boxes
    assert row["difficult"] == [True, False, True, False, False]


def test_filename_counts_only_where_the_files_own_name_does_not(pack):
    files = images("a.jpg", "b.jpg", "c.jpg") | {
        "a.xml": xml("<filename>b.jpg</filename>", thing("A")),
        "b.xml": xml("<size><width>0</width><height>0</height></size>", thing("B")),
        "0.xml": xml("<filename>C:\\photos\\c.jpg</filename>", thing("C")),
    }
    assert pack(files).names("box_labels") == {"a.jpg": ["A"], "b.jpg": ["B"], "c.jpg": ["C"]}
    files["1.xml"] = xml("<filename>a.jpg</filename>", thing("lost"))
    assert "1.xml" in pack.refused(files)
    assert pack(files, "--missing", "skip").names("box_labels")["a.jpg"] == ["A"]


def test_a_size_that_is_not_the_images_is_refused(pack):
    size = "<size><width>400</width><height>200</height></size>"
    assert "400" in pack.refused(one(xml(size, thing("cat"))))


def test_empty_files_never_give_images_without_labels(pack):
    assert "--from voc" in pack.refused(one(""))
    assert "ends early" in pack.refused(one(""), "--from", "voc")


def test_two_files_about_one_image_are_refused(pack):
    said = pack.refused(dataset(a="cat") | {"Old/a.xml": xml(thing("dog"))})
    assert "Annotations/a.xml" in said and "Old/a.xml" in said


def test_splits_share_their_classes(pack):
    files = dataset(a="ant", b="bee", c="cat") | {
        "ImageSets/Main/val.txt": "c\n",
        "ImageSets/Main/bee_val.txt": "a -1\nb  1\n",
        "ImageSets/Segmentation/val.txt": "a\n",
    }
    for split, label in {"val": 2, "bee_val": 1, "Segmentation/val": 0}.items():
        assert [row["box_labels"] for row in pack(files, "--split", split).rows] == [[label]]
    empty = files | {"ImageSets/Main/val.txt": "\n"}
    assert "val.txt lists no images" in pack.refused(empty, "--split", "val")
    assert "it has val" in pack.refused(files, "--split", "test")
    assert "'gone'" in pack.refused(files | {"ImageSets/Main/x.txt": "a\ngone\n"}, "--split", "x")


def test_folders_of_splits_need_a_choice(pack):
    files = images("train/1.jpg", "valid/1.jpg")
    files |= {"train/1.xml": xml(thing("cat")), "valid/1.xml": xml(thing("dog"))}
    assert "--split train" in pack.refused(files)
    assert pack(files, "--split", "val").column("box_labels") == {"valid/1.jpg": [1]}
    assert len(pack(files, "--split", "train,val").rows) == 2


def test_a_list_of_classes_gives_their_order(pack):
    files = dataset(a="ant", b="bee")
    assert pack(files | {"labels.txt": "bee\nfly\nant\n"}).classes == ["bee", "fly", "ant"]
    stale = pack(files | {"labels.txt": "bee\n"})
    assert stale.classes == ["ant", "bee"] and "lacks 'ant'" in stale.said


def test_masks_with_and_without_boxes(pack):
    masks = {"SegmentationClass/a.png": mask(1), "SegmentationObject/a.png": mask(2)}
    both = pack(dataset(a="cell") | masks)
    assert both.classes == ["cell"] and both.types["mask"] == "mask" and "--classes" in both.said
    alone = pack(images("JPEGImages/a.jpg", "JPEGImages/b.jpg") | masks)
    assert [*alone.types] == ["image", "mask"] and len(alone.rows) == 1


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them(pack, way):
    files = dataset(a="x", b="y")
    text = '<?xml version="1.0" encoding="UTF-8"?>\n' + xml(thing("\n  café &amp; tea\n"))
    files["Annotations/a.xml"] = SAVED_AS[way](text)
    files["ImageSets/Main/val.txt"] = SAVED_AS[way]("a\nb\n")
    assert [*pack(files, "--split", "val").names("box_labels").values()] == [["café & tea"], ["y"]]


def test_a_declared_encoding_is_followed(pack):
    text = '<?xml version="1.0" encoding="GBK"?>' + xml(thing("猫"))
    assert pack(one(text.encode("gbk"))).classes == pack(one(text)).classes == ["猫"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (thing("cat", ("1,5", 2, 3, 4)), "'1,5'"),
        (thing("cat", (1, "nan", 3, 4)), "<ymin>"),
        (thing("cat", (1, 2, "", 4)), "<xmax>"),
        (thing(""), "<name>"),
        (thing("cat", more="<difficult>very</difficult>"), "'very'"),
        (thing("cat", more=bndbox((1, 2, 3, 4))), "twice"),
        ("<object><name>cat</name></object>", "<bndbox>"),
        (f"<objects>{thing('cat')}</objects>", "out of place"),
        ("<path>R&D</path>", "broken XML"),
        ("<a>" * 256, "256"),
    ],
)
def test_a_wrong_annotation_is_named_by_line(pack, line, cause):
    files = one(xml(thing("dog"), line)) | images("b.jpg") | {"b.xml": xml(thing("dog"))}
    said = pack.refused(files)
    assert "a.xml:3: " in said and cause in said
    skipping = pack(files, "--on-error", "skip")
    assert [*skipping.column("boxes")] == ["b.jpg"] and "a.xml:3: " in skipping.said


@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY e "cat">]', '[<!ENTITY e SYSTEM "name.txt">]', 'SYSTEM "name.dtd"']
)
def test_entities_are_never_expanded(pack, doctype):
    files = one(f"<!DOCTYPE annotation {doctype}>" + xml(thing("&e;")))
    assert "entit" in pack.refused(files | {"name.txt": "cat", "name.dtd": '<!ENTITY e "cat">'})
