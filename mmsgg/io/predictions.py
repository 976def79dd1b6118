"""The prediction file: a JSON list with one record per image, read and written as a stream."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ijson
import numpy as np

from mmsgg.structures import SceneGraph, Vocabulary
from mmsgg.utils import InputError, atomic_write
from mmsgg.utils.records import Id, as_id, as_list, as_number, name_key, parse_records

FORMAT_VERSION = 1
# The two lists of scored triplets, each with the field that may hold their names.
NAMES = {'relations': 'triplets', 'given_pairs': 'given_triplets'}


def as_record(graph: SceneGraph, vocabulary: Vocabulary, named: bool = False) -> dict[str, Any]:
    """Return the fields of one image's record, with the dataset's ids and perhaps the names."""
    record: dict[str, Any] = {
        'bboxes': graph.boxes.tolist(),
        'labels': [vocabulary.class_ids[label] for label in graph.labels],
        'scores': graph.scores.tolist(),
    }
    if named:
        names = record['label_names'] = [vocabulary.classes[label] for label in graph.labels]
    for field, own in zip(NAMES, (graph, graph.given_pairs), strict=True):
        if own is None:
            continue
        rows = zip(own.relations.tolist(), own.relation_scores.tolist(), strict=True)
        record[field] = [[s, o, vocabulary.predicate_ids[p], v] for (s, o, p), v in rows]
        if named:
            record[NAMES[field]] = [
                [names[s], vocabulary.predicates[p], names[o]] for s, o, p in own.relations
            ]
    return record


def write_predictions(
    path: str | Path,
    predictions: Iterable[tuple[Id, SceneGraph]],
    vocabulary: Vocabulary,
    named: bool = False,
) -> None:
    """Write each image's id and graph; ``named`` adds names, for labels that a file may lack."""
    records = ({'image_id': i, **as_record(g, vocabulary, named)} for i, g in predictions)
    write_records(path, records)


def write_records(path: str | Path, records: Iterable[dict[str, Any]]) -> None:
    with atomic_write(path) as file:
        file.write(b'[')
        for index, record in enumerate(records):
            record = {'format_version': FORMAT_VERSION} | record
            text = json.dumps(record, separators=(',', ':'), allow_nan=False, ensure_ascii=False)
            file.write(f'{"," if index else ""}\n{text}'.encode(errors='backslashreplace'))
        file.write(b'\n]\n')


def check_replaceable(path: Path) -> None:
    """Refuse a file that is not empty and that :func:`write_records` did not make."""
    start = b'[\n{"format_version"'
    if path.is_file():
        with path.open('rb') as file:
            if not start.startswith(head := file.read(len(start))) and head != b'[\n]\n':
                raise InputError(
                    f'{path} is not an earlier prediction file, so it is not overwritten.'
                )


def read_predictions[T](
    path: str | Path,
    vocabulary: Vocabulary,
    use: Callable[[Id, SceneGraph], T],
    id_of_file: Callable[[str], Id | None] | None = None,
) -> dict[Id, T]:
    """Return ``use(image_id, graph)`` by image id, holding one image in memory at a time.

    A ValueError from ``use`` is reported with the file and the record. Where a record has names,
    they win over its ids: its ``file_name`` too, if ``id_of_file`` knows it. A name that the
    vocabulary lacks gets a label past its end, which matches nothing.
    """
    own = vocabulary
    classes = _Ids(own.class_ids, own.class_aliases, own.classes, 'label', 'categories')
    predicates = _Ids(
        own.predicate_ids, own.predicate_aliases, own.predicates, 'predicate', 'rel_categories'
    )
    results: dict[Id, T] = {}

    def parse(record: dict[str, Any]) -> None:
        if as_id(record.get('format_version', FORMAT_VERSION)) != FORMAT_VERSION:
            raise ValueError(f'format version {record["format_version"]} needs a newer mmsgg')
        found = (
            id_of_file(str(record['file_name'])) if id_of_file and 'file_name' in record else None
        )
        if (image_id := as_id(record['image_id']) if found is None else found) in results:
            raise ValueError('an earlier record is for the same image')
        results[image_id] = use(image_id, _parse_graph(record, classes, predicates))

    try:
        parse_records(path, 'record', _stream(Path(path)), parse)
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}.') from None
    except (ijson.JSONError, UnicodeError) as error:
        # The parser's second line quotes the text around the fault.
        cause = ' Near: '.join(line.strip() for line in str(error).splitlines()[:2])
        raise InputError(
            f'{path} is not valid UTF-8 JSON at or after record[{len(results)}]: {cause}'
        ) from None
    for labels in (classes, predicates):
        labels.check_names(path)
    return results


def _stream(path: Path) -> Iterator[Any]:
    def source() -> Any:
        file.seek(0)
        return ijson.from_iter(chunk.encode() for chunk in iter(lambda: file.read(1 << 16), ''))

    with path.open(encoding='utf-8-sig') as file:
        if next(ijson.parse(source()))[1] != 'start_array':
            raise InputError(f'{path} is not a prediction file: a list with a record per image.')
        yield from ijson.items(source(), 'item', use_float=True)


class _Ids:
    """Turns the dataset's ids, or names, into 0-based labels; background becomes -1."""

    def __init__(
        self,
        ids: Sequence[Id],
        aliases: Sequence[tuple[Id, int]],
        names: Sequence[str],
        name: str,
        section: str,
    ) -> None:
        self.labels = {id_: label for label, id_ in enumerate(ids)} | dict(aliases)
        self.by_key = {name_key(name): label for label, name in enumerate(names)}
        self.count, self.name, self.section = len(names), name, section
        self.met: dict[str, int] = {}

    def check_names(self, path: str | Path) -> None:
        """Refuse a file none of whose names is known, and say which are not."""
        if not (unknown := [name for name, label in self.met.items() if label >= self.count]):
            return
        fault = (
            f'{path}: {len(unknown):,} of its {len(self.met):,} {self.name} names, such as '
            f'{unknown[0]!r}, are not in the "{self.section}" of the annotations'
        )
        if len(unknown) == len(self.met) > 2:
            raise InputError(f'{fault}.')
        logging.getLogger('mmsgg').warning(f'{fault}, and count as wrong.')

    def __call__(self, ids: Sequence[Any], names: Any = None) -> np.ndarray:
        if names is not None:
            names = list(names) if isinstance(names, tuple) else names
            names = list(map(str, as_list(names, f'the list of {self.name} names', len(ids))))
            for name in (name for name in names if name not in self.met):
                self.met[name] = self.by_key.get(name_key(name), self.count + len(self.met))
            return np.array([self.met[name] for name in names], dtype=np.int64)
        try:
            return np.array([self.labels[as_id(id_)] for id_ in ids], dtype=np.int64)
        except KeyError as error:
            raise ValueError(
                f'{self.name} {error} is not an id in the "{self.section}" of the annotations'
            ) from None


def _columns(record: dict[str, Any], field: str, names: Sequence[str]) -> list[Sequence[Any]]:
    rows = record[field]
    if not isinstance(rows, list) or any(type(r) is not list or len(r) != len(names) for r in rows):
        raise ValueError(f'"{field}" must be a list of [{", ".join(names)}]')
    return list(zip(*rows, strict=True)) or [()] * len(names)


def _numbers(values: Sequence[Any], what: str) -> np.ndarray:
    return np.array([as_number(value, what) for value in values], dtype=np.float64)


def _parse_graph(record: dict[str, Any], classes: _Ids, predicates: _Ids) -> SceneGraph:
    corners = _columns(record, 'bboxes', ('x1', 'y1', 'x2', 'y2'))
    boxes = np.column_stack([_numbers(column, '"bboxes"') for column in corners])
    if (reversed_ := (boxes[:, 2:] < boxes[:, :2]).any(1)).any():
        box = boxes[reversed_.argmax()].tolist()
        raise ValueError(f'the box {box} ends before it starts; boxes are [x1, y1, x2, y2]')
    labels, scores = record['labels'], record.get('scores', [1] * len(boxes))
    for field, values in (('labels', labels), ('scores', scores)):
        if not isinstance(values, list) or len(values) != len(boxes):
            raise ValueError(f'"{field}" must have one entry for each of the {len(boxes)} boxes')

    relations, values = _parse_triplets(record, 'relations', len(boxes), predicates)
    labels, scores = classes(labels, record.get('label_names')), _numbers(scores, '"scores"')
    graph = SceneGraph(boxes, labels, relations, scores, values)
    if record.get('given_pairs') is None:
        return graph
    relations, values = _parse_triplets(record, 'given_pairs', len(boxes), predicates)
    return replace(graph, given_pairs=replace(graph, relations=relations, relation_scores=values))


def _parse_triplets(
    record: dict[str, Any], field: str, boxes: int, predicates: _Ids
) -> tuple[np.ndarray, np.ndarray]:
    *ends, ids, values = _columns(record, field, ('subject', 'object', 'predicate', 'score'))
    pairs = np.column_stack([_numbers(column, f'"{field}"') for column in ends])
    if (bad := (pairs < 0) | (pairs >= boxes) | (pairs % 1 != 0)).any():
        raise ValueError(
            f'{field}[{bad.any(1).argmax()}] names box {pairs[bad][0]:g}, but the image has '
            f'{boxes} boxes, counted from 0'
        )
    names = None
    if NAMES[field] in record:
        names = _columns(record, NAMES[field], ('subject', 'predicate', 'object'))[1]
    relations = np.column_stack([pairs.astype(np.int64), predicates(ids, names)])
    related = relations[:, 2] >= 0
    return relations[related], _numbers(values, f'"{field}"')[related]
