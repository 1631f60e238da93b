"""Lay out projects on disk."""

import json


def lay_out(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def contents(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def notebook(*cells, split=lambda code: code.splitlines(keepends=True), **layout):
    """A notebook as Jupyter saves it, unless told otherwise. Its first cell is text."""
    output = {"name": "stdout", "output_type": "stream", "text": ['"source": ["Net()"] é\n']}
    code = [
        {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [output], "source": split(cell)}
        for cell in cells
    ]
    document = {
        "cells": [{"cell_type": "markdown", "metadata": {}, "source": ["# Net() 训练"]}, *code],
        "metadata": {"kernelspec": {"language": "python", "name": "python3"}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }
    return (json.dumps(document, **{"indent": 1, "ensure_ascii": False, **layout}) + "\n").encode()
