"""Calls that worked with any released package keep working. Optional arguments may be added."""

import pytest
from support.interfaces import frozen, python_facts

import dlpk


def attributes(name, instance):
    return {f"{name} has {each}" for each in vars(instance) if not each.startswith("_")}


def package_facts(pack):
    facts = {fact for name in dlpk.__all__ for fact in python_facts(name, getattr(dlpk, name))}
    return facts | attributes("Dataset", dlpk.open(pack)) | attributes("Loader", dlpk.Loader(pack))


def test_the_package_is_only_added_to(pack):
    assert frozen("v1-python.txt") - package_facts(pack) == set()


def test_so_is_the_loader_for_torch():
    pytest.importorskip("torch")
    released = {fact for fact in frozen("v1-python.txt") if fact.startswith("Loader")}
    released -= {fact for fact in released if " has " in fact}
    assert released - set(python_facts("Loader", dlpk.torch.Loader)) == set()
