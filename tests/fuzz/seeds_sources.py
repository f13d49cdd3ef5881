"""Seeds for the targets that pack sources, in the form of sources.h."""

import gzip
import io
import json
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image
from support.annotating import png, small_coco
from support.packing import picture, tar_bytes, zip_bytes

SKIP, DETECT, IGNORE_EXIF, MISSING_EMPTY = 1, 2, 1 << 3, 3 << 5
JPEG, TURNED, MASK = "=jpeg", "=turned", "=mask"


def bundle(files):
    """A value is a file's content, a dict for an archive, or a list for an option that repeats."""
    out = b""
    for name, content in files.items():
        if isinstance(content, dict):
            out += f"\n@@ {name}{{".encode() + bundle(content) + b"\n@@ }"
            continue
        for each in content if isinstance(content, list) else [content]:
            out += f"\n@@ {name}\n".encode() + (each.encode() if isinstance(each, str) else each)
    return out


def images(*names):
    return dict.fromkeys(names, JPEG)


def saved(kind, mode, **options):
    out = io.BytesIO()
    Image.open(io.BytesIO(picture(size=(9, 5)))).convert(mode).save(out, kind, **options)
    return out.getvalue()


def bitmap(bits, compression, body):
    header = struct.pack("<IiiHHIIiiII", 40, 6, 3, 1, bits, compression, 0, 0, 0, 16, 0)
    return b"BM" + struct.pack("<III", 0, 0, 118) + header + bytes(range(64)) + bytes.fromhex(body)


def tiled_tiff(bits, photometric, samples, planar):
    tile = bytes(range(256)) * (bits * samples // 8)
    tags = {256: 9, 257: 5, 258: bits, 259: 1, 262: photometric, 277: samples, 284: planar}
    tags |= {322: 16, 323: 16, 324: 146, 325: len(tile)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + tile


def short_tar(members, **options):
    content = tar_bytes(members, **options).rstrip(b"\0")
    return content + bytes(-len(content) % 512 + 1024)


def folder():
    frames = {"save_all": True, "append_images": [Image.new("RGB", (9, 5))]}
    for kind, modes, options in [
        ("JPEG", "L RGB CMYK", {"optimize": True}),
        ("JPEG", "RGB", {"progressive": True, "icc_profile": b"profile"}),
        ("PNG", "1 L LA P RGB RGBA I;16", {}),
        ("PNG", "P", {"transparency": 1}),
        ("WEBP", "RGB RGBA", {}),
        ("WEBP", "RGB", {"lossless": True}),
        ("WEBP", "RGB", frames),
        ("TIFF", "1 L LA P RGB RGBA CMYK YCbCr I;16 F", {}),
        ("TIFF", "1", {"compression": "group4"}),
        *(("TIFF", "RGB", {"compression": c}) for c in ("tiff_lzw", "jpeg", "packbits")),
        ("GIF", "L", {"interlace": False}),
        ("GIF", "L", {"transparency": 3, **frames}),
        ("BMP", "1 L P RGB RGBA", {}),
    ]:
        for mode in modes.split():
            yield {"a.jpg": saved(kind, mode, **options)}
    for kind in ("JPEG", "PNG", "WEBP", "TIFF"):
        yield {"a.jpg": picture(size=(9, 5), kind=kind, orientation=6)}
    yield {
        "a.tif": tiled_tiff(8, 1, 1, 2),
        "b.tif": tiled_tiff(16, 0, 1, 1),
        "c.tif": tiled_tiff(8, 2, 3, 1),
    }
    yield {"a.bmp": bitmap(4, 2, "0612 0000 0004 3456 0278 0002 0100 04ab 0001")}
    yield {"a.bmp": bitmap(8, 1, "0601 0000 0003 020304 00 0305 0000 0607 0001")}
    yield {"a.bmp": bitmap(16, 3, "1234" * 18)}

    pets = {**images("cat/1.jpg", "dog/x/2.JPEG", "dog/.3.jpg"), "cat/t": TURNED, "a.txt": "hi"}
    yield pets
    yield {**pets, "names": "dog\n# all\ncat\n", "--classes": "names", "--filter": "label == 1"}
    yield {**images("train/a/1.jpg", "val/a/1.jpg", "2/1.jpg", "10/1.jpg"), "--source": ["2", "10"]}
    yield {"all.zip": {"top/cat.tar": images("cat/1.jpg"), "top/dog.tgz": images("./2.jpg")}}
    yield {"a.tar": {"b.tar.gz": {"c.zip": {"d.tar": pets}}}, "--source": "a.tar"}
    small = picture(size=(1, 1), kind="PNG")
    members = [("é/1.png", small), ("b/2.png", (tarfile.LNKTYPE, "é/1.png"))]
    members += [("b/3.png", (tarfile.SYMTYPE, "../é/1.png")), ("b/2.png", small)]
    for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        yield {"a.tar": short_tar(members, format=form), "--source": "a.tar"}
    yield {"a.tar": short_tar({"a/1.png": small}) + short_tar({"b/1.png": small})}
    for compression in ("gz", "bz2", "xz"):
        yield {f"a.tar.{compression}": tar_bytes({"a/1.png": small}, compression)}
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        names = [zipfile.ZipInfo(name) for name in ("a/", "a/1.png", "é\\2.png")]
        for name in names:
            name.compress_type = method
        yield {"a.zip": zip_bytes(dict.fromkeys(names, small))}


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    header, data = out.getvalue()[10:].split(b"\n", 1)
    header = header.rstrip() + b"\n"
    return out.getvalue()[:8] + struct.pack("<H", len(header)) + header + data


def webdataset():
    first = {"a.jpg": JPEG, "a.cls": "1", "b.jpg": TURNED, "b.cls": " 0\n"}
    yield {"s-000.tar": first, "s-001.tar.gz": {"a.jpg": JPEG, "a.txt": "a cat", "a.json": "{}"}}
    yield {"s.tar": first, "names": "cat\ndog", "--classes": "names", "--source": "s.tar"}
    yield {**first, "a.mask.png": MASK, "b.mask.png": MASK, "b.age.cls": "-7", "b.left.png": MASK}
    yield {**first, "a.left.png": MASK, "b.left.png": MASK}
    yield {"s.tar": {"a.jpg": [JPEG, JPEG], "a.png": MASK, "a.pkl": "x", "d/b.x.id": "3"}}
    yield {"a.jpg": JPEG, "a.txt.gz": gzip.compress(b"a cat", mtime=0), "a.seg.png": png([[True]])}
    grid = np.arange(6).reshape(2, 3)
    for a, b in [
        (grid.astype("<f4"), grid[:1].astype("<f4")),
        (np.asfortranarray(grid.astype(">i2")), grid.astype("<i2")),
        (np.array(True), np.array(False)),
        (np.zeros((0, 2), "u1"), np.array(["text"])),
    ]:
        yield {"a.jpg": JPEG, "a.npy": npy(a), "b.jpg": JPEG, "b.npy": npy(b)}
    for declared in [
        {"label": ("class", "cls", "1"), "text": ("text?", "txt", "hi")},
        {
            "boxes": ("boxes", "b.npy", npy(np.array([[1, 2, 5, 6]], "f4"))),
            "box_labels": ("list<class>", "l.npy", npy(np.array([1]))),
            "keypoints": ("keypoints[2]", "k.npy", npy(np.ones((1, 2, 3), "f4"))),
            "polygons": ("polygons", "p.json", "[[[[1, 2], [9, 2], [5, 8]]]]"),
            "run_lengths": ("run_lengths", "r.json", "[[4, 380]]"),
        },
        {"mask": ("mask", "m.npy", npy(np.ones((16, 24), "u1")))},
        {"captions": ("list<text>", "c.json", '["a", "b"]')},
        {"n": ("list<list<int8[2]>>", "n.json", "[[[1, 2]], []]")},
        {"f": ("list<list<float16[?]>>", "f.json", "[[[0.5]]]")},
    ]:
        fields = [{"name": "image", "type": "image", "suffix": "*"}]
        fields += [{"name": n, "type": t, "suffix": s} for n, (t, s, _) in declared.items()]
        manifest = {"version": 1, "fields": fields, "classes": ["a", "b"], "class_ids": [3, 7]}
        manifest["metadata"] = {"flip_pairs": "0-1"} if "keypoints" in declared else {}
        members = {f"a%2E.{suffix}": content for _, suffix, content in declared.values()}
        yield {"__dlpack__": json.dumps(manifest), "a%2E.jpg": JPEG, **members}


def coco():
    def annotated(category=(), **members):
        about = small_coco()
        about["annotations"][0] |= members
        about["categories"][0] |= category
        return json.dumps(about, separators=(",", ":"))

    pose = {"keypoints": ["left_eye", "right_eye"], "skeleton": [[1, 2]]}
    posed = annotated(pose, keypoints=[1, 2, 2, 5, 6, 0], bbox=None)
    captions = [{"id": 1, "image_id": 1, "caption": "a é\n"}]
    captioned = json.dumps({"images": small_coco()["images"], "annotations": captions}, indent=1)
    both = images("a.jpg", "b.jpg")
    for text in [
        annotated(area=3.5, iscrowd=0),
        annotated(segmentation=[[1, 1, 9, 1, 5, 8.5], [2, 2, 3, 3, 2, 4]], bbox=None),
        annotated(segmentation={"size": [16, 24], "counts": [4, 30, 350]}, iscrowd=1, bbox=None),
        annotated(segmentation={"size": [16, 24], "counts": "4n0n:"}),
        annotated({"name": "cat"}).replace('"id":1,', '"id":"x",'),
        annotated().encode("utf-16"),
        annotated(segmentation=[[1, 1], [9, 1]], area="7"),
        posed,
        posed.replace('"cat"', '"cat","keypoints":["nose"]'),
        captioned,
    ]:
        yield {**both, "a.json": text}
    yield {**both, "instances.json": annotated(), "keys.json": posed, "captions.json": captioned}
    yield {"a.jpg": TURNED, "b.jpg": TURNED, "a.json": posed, "--flip-pairs": "0-1"}
    yield {**both, "a.json": annotated(), "c": "dog\ncat", "--classes": "c", "--labels": "a.json"}
    splits = dict.fromkeys(["annotations/i_train.json", "annotations/i_val.json"], annotated())
    yield {**images("val/a.jpg", "val/b.jpg", "train/a.jpg"), **splits, "--split": "val"}


def voc():
    def xml(name, more=""):
        box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9.5</xmax><ymax>8</ymax></bndbox>"
        thing = f"<object><name>{name}</name><difficult>1</difficult>{box}<part/></object>"
        return f"<annotation>{more}\n{thing}</annotation>"

    sized = xml(
        "cat", "<filename>b.jpg</filename><size><width>24</width><height>16</height></size>"
    )
    yield {"a.jpg": JPEG, "a.xml": sized, "classes.txt": "dog\ncat"}
    yield {"b.jpg": TURNED, "x/a.xml": sized, "--labels": "x"}
    yield {"a.jpg": JPEG, "a.xml": xml("&#233;<![CDATA[x]]>").encode("utf-16")}
    for start in ('<?xml version="1.0" encoding="koi8-r"?>', '<!DOCTYPE a [<!ENTITY b "c">]>'):
        yield {"a.jpg": JPEG, "a.xml": start + xml("é")}
    yield {"a.jpg": JPEG, "a.xml": '<!DOCTYPE a SYSTEM "a">' + xml("&b;")}
    year = {**images("JPEGImages/a.jpg", "JPEGImages/b.jpg"), "SegmentationClass/a.png": MASK}
    yield year
    year |= {"Annotations/a.xml": xml("dog"), "Annotations/b.xml": xml("cat")}
    year |= {"ImageSets/Main/val.txt": "a\nb\n", "ImageSets/Main/cat_val.txt": "a -1\nb  1\n"}
    for split in ("val", "Main/cat_val,val"):
        yield {f"VOC2012/{name}": content for name, content in year.items()} | {"--split": split}
    yield {**images("val/a.jpg", "train/a.jpg"), "val/a.xml": sized, "--split": "val"}


def yolo():
    box = "0 0.5 0.5 0.25 1.001"
    for config, rows in [
        ("names: [cat, dog]\nnc: 2", f"{box}\n1 .1 .2 1e-1 0.1\n"),
        ("names:\n  0: &a cat\n  2: 'dog'\nx: *a", f"{box} 0.9"),
        ("nc: 1", "0 0.1 0.1 0.9 0.1 0.5 0.8"),
        ("kpt_shape: [2, 3]\nflip_idx: [1, 0]\nkpt_names: {0: [l, r]}", f"{box} .1 .2 2 .3 .4 0"),
        ("names: {1: a}\nkpt_shape: [1, 3]", "1 .5 .5 .1 .1 .1 .2 0.7 0.9\n1 .5 .5 .1 .1 0 0 0 1"),
        ("kpt_shape: [1, 2]\nnames: [a]", f"{box} 0.1 0.2"),
    ]:
        yield {"images/a.jpg": JPEG, "labels/a.txt": rows, "data.yaml": config}
    splits = images("train/images/a.jpg", "val/images/b.jpg", "val/images/c.jpg")
    splits |= {"train/labels/a.txt": box, "val/labels/b.txt": box, "--split": "train,val"}
    yield splits
    places = "path: /home/x\ntrain: ../train/images\nval: [val.txt, 'C:\\val']\nnames: [a]"
    yield {**splits, "d.yml": places, "val.txt": "./val/images/b.jpg\n", "--labels": "d.yml"}
    darknet = {"obj.data": "names = obj.names\ntrain = t.txt\n", "obj.names": "cat\ndog\n"}
    yield {"obj/a.jpg": TURNED, "obj/a.txt": box, "t.txt": "data/obj/a.jpg", **darknet}
    yield {"a.jpg": JPEG, "a.txt": box, "classes.txt": "a\nb", "c": "b\na", "--classes": "c"}


def table():
    both = images("a.jpg", "b.jpg")
    for name, text in [
        ("t.csv", 'file,label,score,caption\na.jpg,cat,0.5,"a, ""b"""\nb.jpg,dog,NaN,\n'),
        ("t.csv", "Title\n\nid;breed;ok;w\r\na;Cat;true;0,5\r\nb;cat;false;1,5\r\n"),
        ("t.csv", "file,hat,has_hat\na.jpg,0.5,true\nb.jpg,,false\n"),
        ("t.tsv", "\timage\ttags\tn\n0\ta.jpg\tcat|dog\t007\n1\tb.jpg\t['a', 'b']\t[1, 2]\n"),
        ("t.csv", "file;x;y;w;h;n\na;,5;,5;0,1;0,1;1,234\nb;;;;;1.234,5"),
        ("t.txt", "a.jpg 1\nb.jpg 0\n"),
        ("t.csv", "file,caption,n\na.jpg,one,1\na.jpg,two,2\nb.jpg,é,3\n".encode("utf-16")),
        ("t.csv", "file,xmin,ymin,xmax,ymax,class,width,height,z\na,1,2,5,6,c,24,16,1\nb,,,,,,,,"),
        ("t.csv", "file,cx,cy,w,h,difficult,iscrowd,area\na,.5,.5,.2,.2,1,0,4\na,.1,.1,.1,.1,,,"),
        ("t.jsonl", '{"file":"a.jpg","text":"x","m":{"n":1}}\n{"file":"b.jpg","v":[1.5,null]}\n'),
        ("t.jsonl", '{"file":"a.jpg","objects":{"bbox":[[1,2,3,4]],"category":[0],"id":[7]}}'),
        ("t.json", '[{"image":"a","labels":["x","y"],"s":["t"]},{"image":"b","labels":[]}]'),
    ]:
        yield {**both, name: text, "--labels": [name] * name.endswith(".json")}
    rows = 'p,box,kind,set\na,"[1, 2, 3, 4]",x,val\nb,"[[1,2,3,4]]",y,train\n'
    yield {**both, "t.csv": rows, "--column": ["xyxy=box", "label=3", "file=p"], "--split": "val"}
    two = {"t.csv": "file,label\na,1\nb,0", "u.csv": "file,age\nb,3", "c": "x\ny", "--classes": "c"}
    yield {**both, **two, "--labels": ["t.csv", "u.csv"]}
    splits = dict.fromkeys(["val/metadata.csv", "train/metadata.csv"], "file_name,label\na.jpg,x")
    yield {**images("val/a.jpg", "train/a.jpg"), **splits, "--split": "val"}


def masks():
    values = np.arange(24 * 16).reshape(16, 24) // 100
    grey, exif = values.astype("u1"), Image.Exif()
    exif[0x0112] = 6
    for mask in [
        png(grey),
        png(values > 1),
        png(values.astype("u2") * 300),
        png(grey, "P", bits=2),
        png(np.dstack([grey] * 3)),
        png(np.dstack([grey] * 3 + [grey * 0 + 255])),
        png(np.dstack([grey, grey * 0])),
        png(np.dstack([grey, grey])),
        png(np.dstack([grey, grey, grey * 0])),
        png(np.ascontiguousarray(grey.T), exif=exif),
    ]:
        yield {"images/a.jpg": JPEG, "masks/a.png": mask}
    yield {"img/a.jpg": TURNED, "mask/a.jpg.png": MASK, "c": "x\ny\nz", "--classes": "c"}
    yield {"a_sat.jpg": JPEG, "b_sat.jpg": JPEG, "a_gt.png": MASK, "b_gt.png": MASK, "--masks": "."}
    yield {**images("x/a.jpg", "y/a.jpg"), "m/x/a.png": MASK, "m/y/a.png": MASK, "--masks": "m"}
    splits = images("images/val/a.jpg", "images/val/b.jpg", "images/train/a.jpg")
    yield {**splits, "labels/val/a_mask.png": MASK, "labels/train/a.png": MASK, "--split": "val"}


def beton_file(*fields):
    """One sample. A field is a type, a name, arguments, its cell around a pointer, and its data."""
    descriptors = b"".join(struct.pack("B16s1024s", *field[:3]) for field in fields)
    pages_at = 24 + len(descriptors) + 64
    row = pages = table = b""
    for kind, _, _, (before, after), data in fields:
        row += bytes(-len(row) % 8 if kind in (0, 1, 4, 6) else 0)
        row += before + (struct.pack("<Q", pages_at + len(pages)) if data else b"") + after
        table += struct.pack("<3Q", 0, pages_at + len(pages), len(data)) if data else b""
        pages += data
    header = struct.pack("<HHIQQ", 2, len(fields), 4096, 1, pages_at + len(pages))
    return header + descriptors + row.ljust(64, b"\0") + pages + table


def beton():
    def array(kind, dtype, size):
        arguments = struct.pack("<33Q", 2, 3, *[0] * 30, 13) + f'[["", "{dtype}"]]'.encode()
        return kind, b"boxes", arguments, (b"", b""), bytes(6 * size)

    jpeg = 2, b"image", b"", (struct.pack("<BHH", 0, 9, 5), b""), saved("JPEG", "L", optimize=True)
    raw = 2, b"raw", b"", (struct.pack("<BHH", 1, 2, 1), b""), bytes(6)
    label = 1, b"label", b"", (struct.pack("<q", 1), b""), b""
    weight = 0, b"index", b"", (struct.pack("<d", 0.5), b""), b""
    blob, text = ((kind, b"meta", b"", (b"", struct.pack("<Q", 3)), b"{}\0") for kind in (3, 5))
    for other in (weight, blob, text, array(4, "<f4", 4), array(6, ">u2", 2), array(4, "<c8", 8)):
        yield {"a.beton": beton_file(raw, other)}
    yield {"a.beton": beton_file(jpeg, label), "c": "x\ny", "--classes": "c"}
    yield {"a.beton": beton_file(raw), "b.beton": beton_file(raw), "--filter": "width > 1"}
    yield {"a.tar": {"a.beton": beton_file(label)}, "--source": "a.tar"}


def main(root):
    for make in (folder, webdataset, coco, voc, yolo, table, masks, beton):
        (root / make.__name__).mkdir(parents=True, exist_ok=True)
        for n, files in enumerate(make()):
            flags = [SKIP | DETECT, SKIP | MISSING_EMPTY, SKIP | IGNORE_EXIF][n % 3]
            plain, varied = [0, 0, 0, 7], [flags, n % 6, n % 2 * 4, n % 5 | n << 3 & 0xF8]
            for name, choices in (("plain", plain), ("varied", varied)):
                (root / make.__name__ / f"{n}-{name}").write_bytes(bytes(choices) + bundle(files))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
