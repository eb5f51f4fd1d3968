"""What an assistant might remember about a made-up user: something for every inspector screen."""

CHAT = [
    ("user", "I'm taking the team out on Friday to celebrate the tide model. Any ideas?"),
    ("assistant", "Congratulations! There is a good Thai place near the office. Shall I book it?"),
    ("user", "Not Thai, please. Their kitchen cooks everything in peanut oil."),
    ("assistant", "Understood. Taberna do Cais does grilled fish, and has a table for six at 8."),
    ("user", "Perfect, book it. Ben is vegetarian, so check that they have something for him."),
]
NOTES = (
    "Planning notes for the spring offsite. The team will review the tide model's first season, "
    "and agree on which harbours to add next. Ben presents the sensor failures from January.\n\n"
    "Travel is by train from Lisbon, leaving at nine. Rooms are booked for two nights at the old "
    "customs house, which has a projector and a room for twelve. The trip to the buoys depends "
    "on the weather, and the harbour master will confirm it the evening before.\n\n"
    "The caterer must be told that Ana cannot eat peanuts, and that Ben eats no meat or fish.\n\n"
    "The budget is unchanged from last year. Receipts go to Marta within two weeks, and anything "
    "over two hundred euros needs her approval first. The next offsite will be in October."
)
RELATIONS = [
    ("Ana Silva", "works_at", "Acme"),
    ("Ana Silva", "leads", "Tide model"),
    ("Ana Silva", "lives_in", "Lisbon"),
    ("Ben Okafor", "reports_to", "Ana Silva"),
    ("Marta Reis", "manages", "Ana Silva"),
    ("Ben Okafor", "works_on", "Tide model"),
]


def fill(frog, namespace):
    def add(id, text, day, **fields):
        time = f"2026-{day}T10:00Z"
        frog.add(text, id=id, namespace=namespace, event_time=time, **{"type": "fact"} | fields)

    about = "Leads the tide model at Acme."
    frog.put_entity(
        "Ana Silva", type="person", aliases=["Ana"], description=about, namespace=namespace
    )
    kinds = {"Ben Okafor": "person", "Marta Reis": "person", "Acme": "company", "Lisbon": "place"}
    for name, kind in (kinds | {"Tide model": "project"}).items():
        frog.put_entity(name, type=kind, namespace=namespace)
    for relation in RELATIONS:
        frog.relate(*relation, namespace=namespace, event_time="2026-01-05T10:00Z")

    ana = {"entities": ["Ana"]}
    add("offsite", NOTES, "02-20", type="note", source="notes/offsite.md")
    add("porto", "Ana lives in Porto, near the river", "03-01", **ana)
    add("lisbon", "Ana lives in Lisbon, in Alfama", "06-01", supersedes=["porto"], **ana)
    frog.update("lisbon", text="Ana lives in Lisbon, in Graça", tags=["home"], namespace=namespace)
    add("mornings", "Ana prefers meetings in the morning", "06-12", type="preference", **ana)
    add("mornings-2", "Ana prefers her meetings in the morning", "07-03", type="preference", **ana)
    add("cycles", "Ana cycles to work", "04-02", **ana)
    add("tram", "Ana takes the tram to work", "08-10", metadata={"proposes_to_replace": ["cycles"]})
    messages = [
        {"role": role, "content": text} | ({"name": "Ana"} if role == "user" else {})
        for role, text in CHAT
    ]
    chat = frog.add_messages(
        messages, thread="friday-dinner", namespace=namespace, event_time="2026-09-14T16:20Z"
    )
    source = [chat.results[2].memory.id]
    allergy = {"tags": ["health"], "metadata": {"severity": 3}, "derived_from": source}
    add("allergy", "Ana is allergic to peanuts", "09-14", **allergy, **ana)
    frog.wait(timeout=240)
