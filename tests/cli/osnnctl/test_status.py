"""What `osnnctl status` says of a shadow."""

from tests.support import CENTRES, saved, small_model


def test_a_shadow_says_when_its_figures_are_missing_or_cover_other_rows(daemon):
    def status_after(count, truth):
        sender.send(id=count, x=CENTRES[truth], truth=truth)
        daemon.status_when(lambda status: status["shadow"]["compared"] == count)
        return daemon.ctl("status").stdout

    sender = daemon.sender()
    daemon.ctl("shadow", saved(small_model("ant bee cat dog"), daemon.folder))
    assert "0 of 0. Send vectors with their truths" in daemon.ctl("status").stdout

    of_both, of_the_shadow = status_after(1, "ant"), status_after(2, "dog")

    assert "shadow: AKS 1.000" in of_both
    assert ["classes differ" in text for text in (of_both, of_the_shadow)] == [False, True]
