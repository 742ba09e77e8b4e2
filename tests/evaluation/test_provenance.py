from dataclasses import replace

from paraph.evaluation.manifest import by_writer, read_manifest
from paraph.evaluation.provenance import count_known_writers, writer_digests
from tests.evaluation.corpus import write_corpus


def test_marks_find_writers_again_in_a_renamed_reordered_subset_and_no_others(tmp_path):
    first, second, stranger = by_writer(read_manifest(write_corpus(tmp_path, [1, 2, 3], 4, 0)))
    marks = writer_digests([first, second])
    later_visit = replace(first, name="renamed", genuine=first.genuine[:1:-1])
    assert count_known_writers([stranger, second, later_visit], marks) == 2
    assert count_known_writers([stranger], marks) == 0
