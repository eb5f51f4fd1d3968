"""One user's conversation, with extraction."""

from functools import partial

from tests.support.processes import wait_until


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text):
    return {"role": "assistant", "content": text}


class Talk:
    """A client's calls, bound to one namespace."""

    def __init__(self, stack, namespace="default"):
        self.frog, self.namespace = stack.client, namespace

    def __getattr__(self, name):
        return partial(getattr(self.frog, name), namespace=self.namespace)

    def send(self, *messages, **options):
        messages = [user(each) if isinstance(each, str) else each for each in messages]
        return self.add_messages(messages, **{"extract": True, "wait": False} | options)

    def say(self, *messages, **options):
        """Send, wait for extraction to end, and return the ids of the messages."""
        added = self.send(*messages, **options)
        self.settled()
        return [each.memory.id for each in added.results]

    def settled(self):
        def idle():
            queue = self.queue()
            return not (queue.pending or queue.failed) and queue

        return wait_until(idle, what="extraction")

    def queue(self):
        return self.frog.status().extraction

    def facts(self):
        found = list(self.list(filter={"type": "fact"}))
        assert len({each.text for each in found}) == len(found)
        return {each.text: each for each in found}
