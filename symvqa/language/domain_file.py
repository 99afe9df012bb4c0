"""A domain file is TOML. In Python, a mapping with the same tables works too.

| key | meaning |
|---|---|
| `name` | By default the file's stem |
| `definitions` | Program text with the domain's own `def`s |
| `images` | In an open domain, the attribute whose values are a scene's images, as in `nlvr2` |
| `[attributes.A]` | At least one is required |
| `values` | Words or whole numbers, in the order that arrays use |
| `numeric` | In place of `values`: one known number per object. Only `optional` and `sort` go with it |
| `exclusive` | True by default: an object has exactly one value. If false, each value is its own fact |
| `optional` | Adds a last value, `none`, which matches nothing, not even `none`. A missing number is NaN |
| `order` | `{less, more}` name two relations: an object is `more` of those with earlier values |
| `hypernyms` | Concepts that cover values or other hypernyms. One that is also a value covers itself |
| `plurals` | Each value's plural, as a further value. Either word matches both; `query` tells them apart |
| `any` | Names the concept that covers every value |
| `sort` | The one sort that has the attribute. It is then optional, if there are other sorts |
| `[relations.R]` | It may be empty |
| `converse` | Names the same facts read the other way |
| `symmetric` | One fact for both directions. Arrays' two entries are averaged, unless one is impossible |
| `world`, `margin` | j is R of i if its `3d_coords` lie more than `margin` (0) further along this vector |
| `position` | The same for `position`, with no margin |
| `box` | `left`, `right`, `above`, `below`, `front`, `behind`, `inside`, `overlapping`, `near` or `larger` |
| `[sorts.S]` | Sorts of entity. The first is the default. Declare an owner's sort before its parts' |
| `owner` | An entity of the sort exists only if it is this relation of one that exists |
| `[synonyms]` | Lists of further names for a value, hypernym, attribute, relation or sort |
| `[categories]` | A detector's class ids, for the first attribute |
| `[open]` | `concepts` and, optionally, `names`: the attributes that take new words |

Attributes may share a value, which programs and synonyms then qualify: `color.orange`. No attribute may be
called `id`, `box`, `confidence`, `position`, `3d_coords` or `sort`, since scene files use those.

`scene` and `select` range over the default sort, unless `select` names another sort or a value of that sort's
own attribute. `same` stays within a sort, and `relate` crosses sorts. `query` of an attribute that mixes
numbers and words gives a Value, or a Number where one is needed, which presupposes that the value is one.
"""

from __future__ import annotations

import graphlib
import os
import weakref
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from symvqa.language.domain import (
    NONE,
    SORT,
    UNLISTED,
    Attribute,
    BoxRule,
    Concept,
    Domain,
    Geometry,
    Meaning,
    Opening,
    Relation,
)
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.text import fold, read_toml

DomainLike = Domain | str | os.PathLike[str] | Mapping[str, Any]
T = TypeVar("T")

_SHIPPED = Path(__file__).parent.parent / "domains"
_OBJECT_FIELDS = ("id", "box", "confidence", "position", "3d_coords", SORT)
_BOTH_WAYS = (None, "overlapping", "near")
_loaded: weakref.WeakValueDictionary[str, Domain] = weakref.WeakValueDictionary()


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _Order(_Table):
    less: str
    more: str


class _Attribute(_Table):
    values: list[str | int] = []
    numeric: bool = False
    exclusive: bool = True
    optional: bool = False
    order: _Order | None = None
    hypernyms: dict[str, Annotated[list[str | int], msgspec.Meta(min_length=1)]] = {}
    plurals: dict[str, str] = {}
    any: str | None = None
    sort: str | None = None


class _Relation(_Table):
    converse: str | None = None
    symmetric: bool = False
    world: tuple[float, float, float] | None = None
    margin: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    position: Annotated[tuple[float, ...], msgspec.Meta(min_length=1, max_length=3)] | None = None
    box: str | None = None


class _Sort(_Table):
    owner: str | None = None


class _Open(_Table):
    concepts: str
    names: str | None = None


class _DomainFile(_Table):
    name: str = "custom"
    definitions: str = ""
    attributes: dict[str, Any] = {}
    relations: dict[str, Any] = {}
    sorts: dict[str, Any] = {}
    synonyms: dict[str, Any] = {}
    categories: dict[int, str] = {}
    open: dict[str, Any] | None = None
    images: str | None = None


def load_domain(source: DomainLike = "clevr") -> Domain:
    """Load a domain: the vocabulary that programs and scenes share.

    Args:
        source: a shipped name (`clevr`, `coco`, `gqa`, `nlvr2`, `refplus` or `superclevr`), the path of a
            TOML file, or a mapping with the same tables. A domain is returned as it is.

    >>> pets = load_domain({"attributes": {"species": {"values": ["cat", "dog"]}}})
    >>> pets.attributes[0].values
    ('cat', 'dog')
    """
    if isinstance(source, Domain):
        return source
    if isinstance(source, Mapping):
        with located("domain"):
            return _built(_convert(source, _DomainFile))
    if isinstance(source, str) and source.lower() in shipped_names():
        return _shipped(source.lower())
    if not Path(source).suffix and not Path(source).exists():
        raise unknown("domain", str(source), [*shipped_names(), "the path of a TOML file"])
    return _read(Path(source))


@cache
def shipped_names() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


@cache
def _shipped(name: str) -> Domain:
    return _read(_SHIPPED / f"{name}.toml")


def _read(path: Path) -> Domain:
    with located(path):
        return _built(_convert({"name": path.stem, **read_toml(path)}, _DomainFile))


def _built(file: _DomainFile) -> Domain:
    """Equal tables give one object, since comparing two large domains name by name is slow."""
    key = repr(file)
    return _loaded.get(key) or _loaded.setdefault(
        key, _Vocabulary(_DomainFile(**msgspec.to_builtins(file))).domain()
    )


def _convert(table: object, kind: type[T]) -> T:
    if isinstance(table, Mapping):
        table = {fold(str(key)): value for key, value in table.items()}
        keys = getattr(kind, "__struct_fields__", table)
        if stray := next((key for key in table if key not in keys), None):
            if stray in _DomainFile.__struct_fields__ and isinstance(table[stray], str):
                raise InputError(f"`{stray}` goes at the top of the file, before the first table")
            raise unknown("field", stray, keys)
    elif kind is _Attribute:
        raise InputError('expected a table with `values`, as in [attributes.color] values = ["red"]')
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


class _Vocabulary:
    """Gives each declaration its place in scene arrays and its names."""

    def __init__(self, file: _DomainFile) -> None:
        self.file = file
        self.attributes: list[Attribute] = []
        self.relations: list[Relation] = []
        self.geometry: list[Geometry] = []
        self.names: dict[str, tuple[Meaning, ...]] = {}
        self.sorts = [fold(sort) for sort in file.sorts] or ["object"]
        with located("open"):
            table = None if file.open is None else _convert(file.open, _Open)
        self.open = table and Opening(fold(table.concepts), fold(table.names or table.concepts))

    def domain(self) -> Domain:
        for name, table in self.file.attributes.items():
            with located(f"attributes.{name}"):
                if fold(name) in _OBJECT_FIELDS:
                    raise InputError("scene files use this name for something else; choose another")
                self.add_attribute(fold(name), _convert(table, _Attribute))
        if not self.attributes:
            raise InputError(
                'it declares no attribute; add a table such as [attributes.color] values = ["red"]'
            )
        if self.open and UNLISTED not in map(fold, self.file.attributes):
            self.add_attribute(UNLISTED, _Attribute([UNLISTED], optional=True))
        with located("sorts"):
            self.add_attribute(SORT, _Attribute([*self.sorts]))
        for name, table in self.file.relations.items():
            with located(f"relations.{name}"):
                self.add_relation(fold(name), _convert(table, _Relation))
        if self.open and UNLISTED not in map(fold, self.file.relations):
            self.add_relation(UNLISTED, _Relation())
        declared = self.snapshot(())
        for target, words in self.file.synonyms.items():
            with located(f"synonyms.{target}"):
                self.add_synonyms(declared, fold(target), _convert(words, list[str]))
        owners = []
        for name, table in self.file.sorts.items():
            with located(f"sorts.{name}"):
                if owner := _convert(table, _Sort).owner:
                    relation = declared.find(Relation, owner)
                    if relation.order:
                        raise InputError(f"`{owner}` is an order; an owner needs a relation from [relations]")
                    owners.append((declared.concept(declared.sort, name), relation))
        return self.opened(self.snapshot(tuple(owners)))

    def opened(self, domain: Domain) -> Domain:
        with located("open"):
            found = [domain.find(Attribute, name) for name in self.open or ()]
            if found and found[0].exclusive:
                raise InputError(f"`{found[0].name}` takes new concepts, so it needs `exclusive = false`")
        with located("images"):
            images = domain.find(Attribute, self.file.images) if self.file.images else None
            if images and (images.optional or not images.exclusive):
                raise InputError(f"an object is in one image, so `{images.name}` needs just one value")
        return replace(
            domain, open=Opening(*(attribute.name for attribute in found)) if found else None, images=images
        )

    def snapshot(self, owners: tuple[tuple[Concept, Relation], ...]) -> Domain:
        tables = tuple(self.attributes), tuple(self.relations), tuple(self.geometry)
        source = msgspec.structs.asdict(self.file)
        return Domain(self.file.name, *tables, owners, dict(self.names), self.file.categories, source)

    def name(self, word: str, meaning: Meaning) -> None:
        if not word or '"' in word:
            raise InputError(f"`{word}` cannot be a name: a name is not empty and has no double quote")
        for other in self.names.get(word, ()):
            rival = not isinstance(meaning, Concept) or meaning.attribute == getattr(other, "attribute", None)
            if type(other) is type(meaning) and rival:
                raise InputError(f"`{word}` is declared twice")
        self.names[word] = (*self.names.get(word, ()), meaning)

    def add_attribute(self, name: str, table: _Attribute) -> None:
        values = tuple(fold(str(value)) for value in [*table.values, *table.plurals.values()])
        whole = bool(table.values) and all(isinstance(value, int) for value in table.values)
        if table.numeric and table != _Attribute(numeric=True, optional=table.optional, sort=table.sort):
            raise InputError("beside `numeric = true` there can be only `optional` and `sort`")
        if not values and not table.numeric and not (self.open and name == self.open.concepts):
            raise InputError("`values` is empty; list them, or for a measurement write `numeric = true`")
        if whole and not table.exclusive:
            raise InputError("an object has one number, so these values cannot have `exclusive = false`")
        # Arrays need a column, even before the first word comes.
        values = values or (f"({NONE})",)
        optional = table.optional and table.exclusive
        if optional and NONE in values:
            raise InputError(
                f"`{NONE}` is what an optional attribute has when it has no value; do not list it"
            )
        sort = table.sort and fold(table.sort)
        if sort is not None and sort not in self.sorts:
            raise unknown("sort", sort, self.sorts)
        column = self.attributes[-1].columns.stop if self.attributes else 0
        # An attribute of one sort has no value on the others.
        optional |= table.exclusive and sort is not None and len(self.sorts) > 1
        attribute = Attribute(
            name, values, len(self.attributes), column, table.exclusive, optional, sort, whole, table.numeric
        )
        self.attributes.append(attribute)
        self.name(name, attribute)
        if not table.numeric:
            self.add_concepts(attribute, table)
        if table.order:
            if not table.exclusive:
                raise InputError("only an exclusive attribute can have an order")
            for word, flipped in ((fold(table.order.more), False), (fold(table.order.less), True)):
                self.name(word, Relation(word, order=attribute, flipped=flipped))

    def add_concepts(self, attribute: Attribute, table: _Attribute) -> None:
        masks = {value: 1 << position for position, value in enumerate(attribute.values)}
        # A hypernym that is a value too covers itself, whether it says so or not.
        hypernyms = {
            word: [name for name in map(fold, map(str, covered)) if name != word or word not in masks]
            for word, covered in zip(map(fold, table.hypernyms), table.hypernyms.values(), strict=True)
        }
        if table.any:
            hypernyms[fold(table.any)] = list(attribute.values)
        singulars = {fold(plural): fold(singular) for singular, plural in table.plurals.items()}
        for plural, singular in singulars.items():
            if singular not in masks or singular in singulars:
                raise unknown("value in plurals", singular, attribute.values)
            masks[singular] |= masks[plural]
        try:
            order = list(graphlib.TopologicalSorter(hypernyms).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"hypernyms cover each other: {' -> '.join(error.args[1])}") from None
        for word in order:
            if word in hypernyms:
                masks.setdefault(word, 0)
                for covered in hypernyms[word]:
                    masks[word] |= masks[covered]
            elif word not in masks:
                raise unknown("value in hypernyms", word, attribute.values)
        for word in (*attribute.values, *list(masks)[len(set(attribute.values)) :]):
            self.name(word, Concept(word, attribute, masks[singulars.get(word, word)]))

    def add_relation(self, name: str, table: _Relation) -> None:
        converse = table.converse and fold(table.converse)
        earlier = [meaning for meaning in self.names.get(name, ()) if isinstance(meaning, Relation)]
        if earlier and earlier[0].flipped and not earlier[0].order:
            first = self.relations[earlier[0].index].name
            raise InputError(f"`{name}` is already the converse of `{first}`; declare the pair once")
        if converse == name:
            raise InputError("a relation cannot be its own converse; write `symmetric = true`")
        box: Any = table.box and fold(table.box)
        if box is not None and box not in get_args(BoxRule):
            raise unknown("box rule", box, get_args(BoxRule))
        if table.symmetric and (converse or table.world or table.position or box not in _BOTH_WAYS):
            raise InputError("a symmetric relation has no `converse`, and follows from no direction")
        relation = Relation(name, len(self.relations), symmetric=table.symmetric)
        self.relations.append(relation)
        self.geometry.append(Geometry(table.world, table.margin, table.position, box))
        self.name(name, relation)
        if converse is not None:
            self.name(converse, Relation(converse, relation.index, flipped=True))

    def add_synonyms(self, declared: Domain, target: str, words: list[str]) -> None:
        qualifier, _, word = target.rpartition(".")
        meanings = declared.meanings(target) or declared.meanings(word, qualifier)
        if not meanings:
            raise unknown("name", target, declared.names)
        for synonym in words:
            for meaning in meanings:
                self.name(fold(synonym), meaning)
