"""Stores that were written once, and that every later build must read whole.

If this fails after a change to a record's encoding, raise STORE_FORMAT and read the old one too.
"""

import json
import tarfile

import pytest

from tests.support.daemon import Daemon
from tests.support.kept_store import CONFIG, FOLDER, read_records
from tests.support.talk import Talk, user

ARCHIVES = sorted(FOLDER.glob("*.tar.xz"))


def cut_to(found, then):
    """An answer may have gained members since."""
    if isinstance(found, dict) and isinstance(then, dict):
        return {name: cut_to(found.get(name), value) for name, value in then.items()}
    if isinstance(found, list) and isinstance(then, list) and len(found) == len(then):
        return list(map(cut_to, found, then))
    return found


@pytest.mark.data_folder
@pytest.mark.parametrize("path", ARCHIVES or [FOLDER / "missing"], ids=lambda path: path.name)
def test_a_kept_store_gives_the_answers_it_gave_and_takes_more(tmp_path, path):
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path)
    kept = json.loads((tmp_path / "answers.json").read_text())
    with Daemon(tmp_path, CONFIG) as daemon:
        assert cut_to(read_records(daemon), kept["answers"]) == kept["answers"]
        census = daemon.post("/v1/admin/verify").ok()
        assert (census["damaged_owners"], census["journal_entries"] >= 2) == (0, True)

        talk = Talk(daemon.client(kept["token"]))
        assert "花生" in talk.recall("花生")["text"]
        assert talk.explain("LK-5521")["verdict"] == "included"
        assert "The model's summary" in talk.ask("Go on", budget=900)
        assert "Tromsø" in str(talk.in_thread("tools").context(user("Hm"), format="anthropic"))
        assert Talk(daemon).export()
        assert not [line for line in daemon.log() if line["level"] == "error"]
