"""Label files at and past the limits on nesting, fields, objects and classes."""

import json

import pytest
from support.bombs import MIB
from support.packing import info, picture, rows

OBJECTS, CLASSES = 1 << 20, 1 << 24
TOO_MANY_OBJECTS = "past the limit of 1048576 objects"


def coco(*annotations):
    """Each annotation is JSON text: its members besides the usual ones."""
    usual = '{"image_id":1,"category_id":1,"bbox":[0,0,1,1]'
    text = '{"images":[{"id":1,"file_name":"a.jpg"}],"categories":[{"id":1,"name":"cat"}],'
    text += f'"annotations":[{",".join(f"{usual}{more}}}" for more in annotations)}]}}'
    return {"a.jpg": picture(), "a.json": text.encode()}, "--from=coco"


def voc(objects=1, more="", prologue=""):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>3</xmax><ymax>3</ymax></bndbox>"
    text = f"{prologue}<annotation>{f'<object><name>c</name>{box}</object>' * objects}{more}"
    return {"a.jpg": picture(), "a.xml": f"{text}</annotation>".encode()}, "--from=voc"


def yolo(settings=None, lines="0 .5 .5 1 1\n"):
    files = {"images/a.jpg": picture(), "labels/a.txt": lines.encode()}
    return files | ({"data.yaml": settings.encode()} if settings else {}), "--from=yolo"


def table(name, text):
    return {"a.jpg": picture(), name: text.encode()}, f"--labels=in/{name}"


def lists(depth):
    return "[" * depth + "]" * depth


NESTED = {
    "coco": lambda depth: coco(f',"x":{lists(depth - 1)}'),
    "jsonl": lambda depth: table("a.jsonl", f'{{"file":"a.jpg","x":{lists(depth)}}}'),
    "xml": lambda depth: voc(more="<x>" * (depth - 1) + "</x>" * (depth - 1)),
    "yaml": lambda depth: yolo(f"names: [cat]\nx: {lists(depth - 1)}"),
}
CROWDED = {
    "yolo": lambda count: yolo(lines="0 .5 .5 1 1\n" * count),
    "coco": lambda count: coco(*[""] * count),
    "voc": voc,
    "table": lambda count: table("a.csv", "file,label,x1,y1,x2,y2\n" + "a.jpg,c,1,1,3,3\n" * count),
}


@pytest.mark.parametrize("kind", NESTED)
def test_nesting(pack, kind):
    pack(*NESTED[kind](256))
    for depth in (257, 1_000_000):
        pack(*NESTED[kind](depth), refused=" 256")


def test_xml_entities_are_refused(pack):
    entities = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(60))
    prologue = f'<!DOCTYPE annotation [<!ENTITY e0 "ha">{entities}]>'
    pack(*voc(more="<folder>&e60;</folder>", prologue=prologue), refused="entit")


def test_yaml_aliases(pack, dlpack, tmp_path):
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    pack(*yolo(f"a0: &a0 [cat]\n{doubling}names: *a0"))
    assert info(dlpack, tmp_path / "out.dlpk")["classes"] == ["cat"]
    words = "past the limit of 256 anchors and aliases"
    pack(*yolo(f"a: &a {'x' * MIB}\nnames: [{'*a,' * 100_000}]"), refused=words)
    anchors = "".join(f"&a{n} x," for n in range(300_000))
    pack(*yolo(f"names: [cat]\nx: [{anchors}]"), refused=words)


@pytest.mark.uninstrumented
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_fields_of_a_table(pack, dlpack, tmp_path, name):
    def wide(count):
        row = {"file": "a.jpg"} | {f"c{n}": "x" for n in range(count - 1)}
        text = f"{','.join(row)}\n{','.join(row.values())}" if "csv" in name else json.dumps(row)
        return table(name, text)

    pack(*wide(4097), refused="past the limit of 4096 fields")
    pack(*wide(4096))
    assert len(info(dlpack, tmp_path / "out.dlpk")["fields"]) == 4096


@pytest.mark.uninstrumented
def test_too_many_objects(pack):
    pack(*CROWDED["yolo"](OBJECTS + 1), refused=TOO_MANY_OBJECTS)


@pytest.mark.full_size
@pytest.mark.parametrize("kind", CROWDED)
def test_the_most_objects_from_each_source(pack, dlpack, tmp_path, kind):
    caps = {"megabytes": 1024, "seconds": 30, "disk_megabytes": 128}
    pack(*CROWDED[kind](OBJECTS + 1), refused=TOO_MANY_OBJECTS, **caps)
    pack(*CROWDED[kind](OBJECTS), **caps)
    assert len(rows(dlpack, tmp_path / "out.dlpk", f"--filter=box_count == {OBJECTS}")) == 1


def test_keypoints_that_most_objects_lack_are_counted_before_they_are_filled_in(pack):
    one = f',"keypoints":{[0] * 3 * 30_000}'
    pack(*coco(one, *[""] * 3000), refused="past the limit of 1 GiB of labels")


def test_run_lengths_are_never_expanded(pack):
    runs = {"size": [2**31 - 1, 2], "counts": [0, 2**32 - 2]}
    pack(*coco(f',"segmentation":{json.dumps(runs)}'), refused="made for 2x2147483647")


def test_a_polygon_costs_no_more_than_its_picture(pack, capped, build):
    pack(*coco(',"segmentation":[[-1e30,-1e30,1e30,1e30,3,1e38,2e9,-2e9]]'))
    capped(build / "dlpack", "preview", "out.dlpk", "-o", "sheet.png")


def test_a_class_number_past_the_limit(pack):
    pack(*yolo(lines=f"{CLASSES} .5 .5 1 1"), refused=str(CLASSES - 1))
    pack(*yolo(f"nc: {CLASSES + 1}"), refused=str(CLASSES))
    pack(*yolo(f"names: {{{CLASSES}: cat}}"), refused=str(CLASSES))


@pytest.mark.uninstrumented
def test_a_list_of_too_many_classes(pack):
    files = {"a/a.jpg": picture(), "names.txt": b"a\n" * (CLASSES + 1)}
    pack(files, "--classes=in/names.txt", refused=f"past the limit of {CLASSES} classes")


@pytest.mark.full_size
def test_the_most_classes(pack, capped, build):
    caps = {"megabytes": 6000, "seconds": 200, "disk_megabytes": 1024}
    names = "".join(f"c{number}\n" for number in range(CLASSES)).encode()
    pack({f"c{CLASSES - 1}/a.jpg": picture(), "names.txt": names}, "--classes=in/names.txt", **caps)
    assert str(CLASSES - 1) in capped(build / "dlpack", "ls", "out.dlpk", "--json", **caps)
