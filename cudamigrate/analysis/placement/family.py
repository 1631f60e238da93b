"""Which modules are children of which, and what they are made of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cudamigrate.analysis.flow.facts import Adoption, Facts
from cudamigrate.analysis.flow.frames import Phase
from cudamigrate.analysis.flow.graph import Mark
from cudamigrate.analysis.flow.values import Class, Instance
from cudamigrate.analysis.placement.reach import closure


class Families:
    def __init__(self, facts: Facts) -> None:
        self._children: dict[Class | Instance, list[Adoption]] = {}
        self._parents: dict[Instance, list[Adoption]] = {}
        self._members: dict[Class | Instance, list[Instance]] = {}
        for adoption in facts.adoptions:
            self._children.setdefault(adoption.parent.family, []).append(adoption)
            self._parents.setdefault(adoption.child, []).append(adoption)
        for module in facts.modules:
            self._members.setdefault(module.family, []).append(module)

    def adoptions(self, parent: Instance) -> list[Adoption]:
        return self._children.get(parent.family, [])

    def adopters(self, child: Instance) -> list[Adoption]:
        return self._parents.get(child, [])

    def objects(self, module: Instance) -> list[Instance]:
        """What a value stands for: `self` is any object of its class."""
        is_self = module.cls is not None and module is module.cls.own_self
        return self._members.get(module.family, []) if is_self else [module]

    def of_class(self, cls: Class) -> list[Instance]:
        return self._members.get(cls, [])

    def children(self, parent: Instance) -> Iterator[Instance]:
        for adoption in self.adoptions(parent):
            yield from self.objects(adoption.child)

    def tree(self, roots: Iterable[Instance]) -> dict[Instance, None]:
        return closure(roots, self.children)

    def ancestors(self, child: Instance) -> list[Instance]:
        def parents(module: Instance) -> list[Instance]:
            return [each for a in self.adopters(module) for each in (a.parent, *self.objects(a.parent))]

        return list(closure(parents(child), parents))

    def kinds(self, root: Instance) -> set[str]:
        """The kinds of PyTorch's layers in a module, and those that its classes extend."""
        found = set()
        for module in self.tree([root]):
            bases = module.cls.lineage()[1] if module.cls else ()
            found |= {
                name.rpartition(".")[2] if name.startswith("torch.") else "?" for name in bases if "abc" not in name
            }
            found.add(module.kind)
        return found - {"", "Module"}


def has_own_weights(module: Instance) -> bool:
    cls = module.cls
    if cls is None:
        return module.weighted
    if any(field.gate.marks & Mark.WEIGHT for field in cls.fields.values()):
        return True
    plain = ("Module", "Sequential", "ModuleList", "ModuleDict", "ScriptModule", "_Loss", "ABC", "object", "?")
    return any(name.rpartition(".")[2] not in plain for name in cls.lineage()[1])


def is_late(adoption: Adoption) -> bool:
    """Whether the child is added after its parent was built, and perhaps moved."""
    return adoption.frame.phase is Phase.MAIN and adoption.node is not adoption.parent.node
