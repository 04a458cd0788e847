import socket

import pytest

import oml
from relay import DROP, STALL, Refuse

QUICK = oml.Retry(tries=3, first_pause=0.01)


def test_a_write_whose_answers_are_lost_happens_once(connect, relay):
    writer = connect("writer", relay.url, retry=QUICK)
    relay.spoil(DROP, DROP)
    written = writer.remember("Once.")
    # Without the idempotency key, the last try would find the first one's claim and call itself a duplicate.
    assert not written.duplicate
    assert len(relay.seen) == 3
    assert len({(seen.idempotency_key, seen.body) for seen in relay.seen}) == 1
    writer.remember("Another.")
    assert relay.seen[-1].idempotency_key != relay.seen[0].idempotency_key
    assert len(writer.my_work().items) == 2


def test_every_other_write_and_read_survives_a_lost_answer(connect, relay):
    writer, dreamer = connect("writer", relay.url, retry=QUICK), connect("dreamer", relay.url, retry=QUICK)

    def lossy(call, *args):
        relay.spoil(DROP)
        answer = call(*args)
        assert len(relay.seen) == 2
        return answer

    assert lossy(writer.attach, b"A file.", "text/plain").size == 7
    one, two = lossy(writer.remember_all, iter([{"text": "One."}, {"text": "Two."}]))
    assert not one.duplicate
    first, second = dreamer.next_reviews()
    assert lossy(dreamer.approve, first).state == "promoted"
    assert lossy(dreamer.verdicts, [second.verdict("approve")])[0].state == "promoted"
    assert lossy(dreamer.ratify, lossy(writer.relate, one.id, "supports", two.id).id).state == "ratified"
    assert lossy(dreamer.decline, lossy(writer.dispute, one.id, "Wrong.").id).state == "declined"
    assert lossy(writer.get, one.id).text == "One."
    assert lossy(writer.recall, "one").own_held == 0


def test_a_time_out_is_tried_again(connect, relay):
    relay.spoil(STALL)
    assert not connect("writer", relay.url, timeout=1).remember("Slow.").duplicate
    assert len(relay.seen) >= 2


def test_tries_are_bounded_and_the_error_has_the_key_to_go_on_with(connect, relay):
    writer = connect("writer", relay.url, retry=QUICK)
    relay.spoil(DROP, Refuse(502), DROP)
    with pytest.raises(oml.NoAnswer) as caught:
        writer.remember("Unsure.")
    assert len(relay.seen) == 3
    assert not writer.remember("Unsure.", idempotency_key=caught.value.idempotency_key).duplicate
    with pytest.raises(oml.Conflict, match="idempotency_conflict"):
        writer.remember("Different.", idempotency_key=caught.value.idempotency_key)
    assert len(relay.seen) == 5


@pytest.mark.parametrize(("fault", "error"), [(DROP, oml.NoAnswer), (Refuse(503), oml.Unavailable)])
def test_a_lease_that_may_have_happened_is_not_asked_for_again(connect, relay, fault, error):
    relay.spoil(fault)
    with pytest.raises(error):
        connect("dreamer", relay.url, retry=QUICK).next_reviews()
    assert len(relay.seen) == 1


def test_retry_after_is_honoured_even_by_a_lease(connect, relay):
    relay.spoil(Refuse(429, "1"))
    assert connect("dreamer", relay.url, retry=QUICK).next_reviews() == []
    assert relay.seen[1].at - relay.seen[0].at >= 1


@pytest.mark.parametrize("retry_after", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_wait_is_left_to_the_caller(connect, relay, retry_after):
    relay.spoil(Refuse(429, retry_after))
    with pytest.raises(oml.RateLimited) as caught:
        connect("reader", relay.url).list()
    assert caught.value.retry_after >= 3600


def test_an_answer_that_is_not_json_is_no_answer(connect, relay):
    relay.spoil(Refuse(200))
    with pytest.raises(oml.NoAnswer, match="not JSON"):
        connect("reader", relay.url).list()


def test_a_server_that_is_down_is_no_answer(connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(oml.NoAnswer, match="ConnectError"):
            connect("reader", f"http://127.0.0.1:{deaf.getsockname()[1]}", retry=QUICK).list()
