"""Where a command's result may not be what its user meant, it says what to do next."""

from tests.terminal import on_terminal


def test_feedback_tells_of_a_truth_that_names_no_class(daemon):
    daemon.sender().send(id="a", x=[1.5, 0.5])
    daemon.status_when(lambda status: status["classified"])
    (daemon.folder / "truth.csv").write_text("id,truth\na,false\na,Bee\na,ant\n")

    slip, right, from_file = (
        daemon.ctl("feedback", *arguments, "--source", "cam").stderr
        for arguments in (["a", "Ant"], ["a", "ant"], ["--file", daemon.folder / "truth.csv"])
    )

    assert "no class 'Ant'." in slip
    assert right == ""
    assert "no class 'Bee'." in from_file


def test_groups_says_why_the_kept_unknowns_form_none(daemon):
    assert "min_size" not in daemon.ctl("groups").stdout

    daemon.sender().send(id="a", x=[500, -300])
    daemon.status_when(lambda status: status["groups"]["kept"])

    assert "groups.min_size" in daemon.ctl("groups").stdout
    assert "cam/a" in daemon.ctl("review", "--recent").stdout


def test_review_offers_move_only_for_a_held_back_truth_that_has_a_row(new_daemon):
    daemon = new_daemon(learn__from_truth=True, learn__interval_seconds=0.05).start()
    sender = daemon.sender()

    def review_after(truth, count):
        sender.send(id=count, x=[0.1, 0.1], truth=truth)
        daemon.status_when(lambda status: status["learn"]["held_back"] == count)
        return daemon.ctl("review").stdout

    stranger, both = review_after(False, 1), review_after("bee", 2)

    assert ("osnnctl move" in stranger, "names no class" in stranger) == (False, True)
    assert ("osnnctl move" in both, "names no class" in both) == (True, True)


def test_a_long_command_shows_that_it_is_working_only_on_a_terminal(daemon):
    command = "backup", daemon.folder / "backup", "--control", daemon.control

    assert b"Backing up" in on_terminal("osnnctl", *command)
    assert daemon.ctl(*command).stderr == ""
