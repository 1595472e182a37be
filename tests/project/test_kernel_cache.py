from loftline import jit
from loftline.learn import tuning
from loftline.learn.faults import detector


def test_a_kernel_is_compiled_again_when_a_constant_that_it_imports_is_edited(monkeypatch):
    source, before = jit._source, jit._fingerprint.__wrapped__(detector.__name__)
    monkeypatch.setattr(jit, "_source", lambda name: source(name) + b"#" * (name == tuning.__name__))
    assert jit._fingerprint.__wrapped__(detector.__name__) != before
