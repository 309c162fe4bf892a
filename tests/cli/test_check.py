from tests.harness.dice import STREAM, Dice


def test_check_agrees_with_a_worker_that_has_state(service):
    builds = '[streams.s]\ntopic = "TOPIC"\nkey = []\nvalues = "v"\ncategories = [%s]'
    service.broker.create_topic(service.topic, 1)
    service.broker.produce(service.topic, [b'{"v": [1, 2]}'] * 5)
    service.configure(builds % "1, 2")
    service.start().ready().stop()
    service.configure(builds % "1, 2, 3")
    assert "5 of the latest 5 events would be counted" in service.run("check").stdout
    service.configure(builds % "2, 1")
    done = service.run("check")
    assert done.returncode != 0 and "categories" in done.stderr


def test_check_reports_each_fate_and_writes_nothing(service):
    service.broker.create_topic(service.topic, 2)
    service.configure(STREAM)
    Dice(service).throw(90)
    service.broker.produce(service.topic, [b'{"die": "d", "face": 9}'] * 7 + [None] * 3)
    done = service.run("check")
    assert done.returncode == 0
    assert "90 of the latest 100 events would be counted" in done.stdout
    assert "3 skipped, 7 rejected" in done.stdout and "7 unknown_category" in done.stdout

    service.configure(STREAM.replace('"face"', '"side"'))
    done = service.run("check")
    assert done.returncode == 1 and "side" in done.stdout
    service.configure(STREAM.replace("TOPIC", "TOPIC-missing"))
    done = service.run("check")
    assert done.returncode == 1 and "does not exist" in done.stdout
    topics = service.broker.admin.list_topics(timeout=10).topics
    assert [topic for topic in topics if service.id in topic] == [service.topic]
