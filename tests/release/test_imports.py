"""Who may import whom, even lazily, under TYPE_CHECKING or by way of others."""

import grimp
import pytest


@pytest.mark.parametrize("package", ["sluiced"])
def test_no_files_import_each_other(package):
    graph = grimp.build_graph(package, cache_dir=None)
    imports = [(one, other) for one in graph.modules for other in graph.find_modules_directly_imported_by(one)]
    assert imports and [(one, other) for one, other in imports if graph.chain_exists(other, one)] == []


def test_only_the_codec_imports_format_1():
    graph = grimp.build_graph("sluice_core", "sluiced", cache_dir=None)
    assert graph.find_modules_that_directly_import("sluice_core.model.format1") == {"sluice_core.model.codec"}
