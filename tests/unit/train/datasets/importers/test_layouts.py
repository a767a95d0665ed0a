"""Each public collection, detected and read from a minimal copy of its publisher's layout."""

import json

import pytest

from cxr_demo.errors import CxrError
from tests.support.datasets import read_fields, write_files


def test_cohen_drops_hannover_copies_and_lungvae_masks(tmp_path, caplog):
    table = """patientid,finding,view,modality,folder,filename,url
331a,Pneumonia/Viral/COVID-19,AP Supine,X-ray,images,a.jpg,
331b,Pneumonia/Fungal,L,X-ray,images,b.jpg,
5,No Finding,PA,X-ray,images,c.jpg,
6,Pneumonia/Viral/COVID-19,PA,X-ray,images,d.jpg,https://github.com/ml-workgroup/repository
7,todo,PA,X-ray,images,e.jpg,
"""
    write_files(tmp_path, {"metadata.csv": table})
    write_files(tmp_path, ["images/a.jpg", "annotations/lungVAE-masks/a_mask.png"])
    assert read_fields(tmp_path, "label", "patient", "lung_mask") == {
        "a.jpg": ("covid", "cohen:331", None),
        "b.jpg": ("not_frontal_cxr", "cohen:331", None),
        "c.jpg": ("normal", "cohen:5", None),
    }
    assert "skipped 1 rows: cropped copies of the hannover collection" in caplog.text


def test_wrong_detection_names_the_layout(tmp_path):
    write_files(tmp_path, {"metadata.csv": "image,label\n", "images/a.png": ""})
    with pytest.raises(CxrError, match="detected as 'cohen'"):
        read_fields(tmp_path, "label")


def test_hannover(tmp_path):
    write_files(
        tmp_path, {"data.csv": "patient_id,image_id,projection\n12e45678,a,pa\n", "png/a": ""}
    )
    fields = read_fields(tmp_path, "label", "patient", "view")
    assert fields == {"a.png": ("covid", "hannover:12e45678", "PA")}


@pytest.mark.parametrize("prefix", ["", "chest_xray/", "CellData/chest_xray/"])
def test_kermany_mendeley_names_give_patients(prefix, tmp_path):
    names = ["NORMAL/NORMAL-28501-0001", "NORMAL/NORMAL-28501-0002", "PNEUMONIA/VIRUS-77-0001"]
    write_files(tmp_path, [f"{prefix}train/{name}.jpeg" for name in names])
    patients = read_fields(tmp_path, "patient").values()
    assert list(patients) == ["kermany:28501", "kermany:28501", "kermany:77"]


def test_kermany_kaggle_skips_nested_copy_and_keeps_added_class(tmp_path):
    names = ["test/PNEUMONIA/person1_virus_6", "val/NORMAL/NORMAL2-IM-0298-0001", "train/COVID/a"]
    for prefix in ("chest_xray", "chest_xray/chest_xray"):
        write_files(tmp_path / "ds", [f"{prefix}/{name}.jpeg" for name in names])
    assert read_fields(tmp_path / "ds", "label", "split", "patient") == {
        "person1_virus_6.jpeg": ("pneumonia", "test", "kermany:test/person1"),
        "NORMAL2-IM-0298-0001.jpeg": ("normal", "", "kermany:train/normal2-im-0298"),
        "a.jpeg": ("covid", "train", "ds:chest_xray/train/covid/a.jpeg"),
    }


def test_rsna(tmp_path):
    files = {
        "stage_2_detailed_class_info.csv": "patientId,class\na,Lung Opacity\na,Lung Opacity\n"
        "b,No Lung Opacity / Not Normal\n",
        "stage_2_train_labels.csv": "patientId,x,y,width,height\na,0,256,512,256\nb,,,,\n",
        "stage_2_train_images/a.dcm": "",
    }
    write_files(tmp_path, files)
    assert read_fields(tmp_path, "label", "boxes") == {
        "a.dcm": ("pneumonia", ((0, 0.25, 0.5, 0.5),)),
        "b.dcm": ("other", ()),
    }


def test_nih(tmp_path, caplog):
    files = {
        "Data_Entry_2017_v2020.csv": "Image Index,Finding Labels,Patient ID\n"
        "a.png,Mass|Cardiomegaly,1\nb.png,No Finding,1\nc.png,Consolidation,2\nd.png,Mass,3\n",
        "BBox_List_2017.csv": "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
        "a.png,Mass,256,512,256,256\na.png,Cardiomegaly,1,1,9,9\n",
        "test_list.txt": "c.png\n",
    }
    write_files(tmp_path, files)
    write_files(tmp_path, ["images_001/images/a.png", "images_002/images/b.png", "images/c.png"])
    assert read_fields(tmp_path, "label", "patient", "split", "boxes") == {
        "a.png": ("other", "nih:1", "", ((0.25, 0.5, 0.5, 0.75),)),
        "b.png": ("normal", "nih:1", "", ()),
        "c.png": ("pneumonia", "nih:2", "test", ()),
    }
    findings = read_fields(tmp_path, "findings")["a.png"]
    assert {name for name in findings if findings[name]} == {"cardiomegaly", "nodule_or_mass"}
    assert findings["effusion"] is False
    assert "skipped 1 rows whose image is not on disk" in caplog.text


def test_covidgr_puts_positives_with_normal_radiographs_in_test(tmp_path):
    write_files(tmp_path, {"severity.csv": "Name,Severity\na,MILD\nb,NORMAL-PCR+\n"})
    write_files(tmp_path, ["P/a.jpg", "P/b.jpg", "N/c.jpg"])
    assert read_fields(tmp_path, "label", "severity", "split") == {
        "a.jpg": ("covid", "mild", ""),
        "b.jpg": ("covid", "none", "test"),
        "c.jpg": ("normal", "", ""),
    }


def test_tbx11k(tmp_path):
    coco = {
        "images": [{"id": 5, "file_name": "tb/a.png"}],
        "annotations": [{"image_id": 5, "bbox": [128, 0, 128, 256]}],
    }
    write_files(tmp_path, {"annotations/json/TBX11K_trainval_only_tb.json": json.dumps(coco)})
    write_files(tmp_path / "imgs", ["tb/a.png", "sick/b.png", "health/c.png", "test/d.png"])
    assert read_fields(tmp_path, "label", "findings", "boxes") == {
        "a.png": ("other", {"tuberculosis": True}, ((0.25, 0, 0.5, 0.5),)),
        "b.png": ("other", {"tuberculosis": False}, ()),
        "c.png": ("normal", {"tuberculosis": False}, ()),
    }


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ("delhi", ["DatasetA/Training/nx1.jpg", "DatasetB/p2.dcm"]),
        ("montgomery", ["CXR_png/MCUCXR_0001_0.png", "CXR_png/MCUCXR_0104_1.png"]),
    ],
)
def test_tuberculosis_label_comes_from_file_name(source, paths, tmp_path):
    write_files(tmp_path, paths)
    assert list(read_fields(tmp_path, "source", "label", "findings").values()) == [
        (source, "normal", {"tuberculosis": False}),
        (source, "other", {"tuberculosis": True}),
    ]


def test_openi_is_external_and_frontal(tmp_path):
    files = {
        "indiana_reports.csv": "uid,MeSH\n1,normal\n2,Spine;Pleural Effusion/left\n3,Scoliosis\n",
        "indiana_projections.csv": "uid,filename,projection\n"
        "1,a.png,Frontal\n1,b.png,Lateral\n2,c.png,Frontal\n3,d.png,Frontal\n",
    }
    write_files(tmp_path, files)
    assert read_fields(tmp_path, "label", "split") == {
        "a.png": ("normal", "external"),
        "c.png": ("other", "external"),
    }
    assert read_fields(tmp_path, "findings")["c.png"]["effusion"] is True
