// Writes to entities and relations.

import { entityLink, go, link } from "../core/address.js";
import { call, write } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted } from "../core/words.js";
import { dialog, picker } from "../parts/dialogs.js";
import { input, listToText, textarea, valuesOf } from "../parts/forms.js";
import { tell } from "../parts/toasts.js";
import { exactly } from "./changes.js";
import { textToList } from "./fields.js";

/** Without `entity`, it makes a new one. Only the fields that were changed are sent. */
export async function entityDialog(namespace, entity = null) {
  // Those of merged entities are listed among its aliases, but are not its own.
  const own = entity && (await call("get", { namespace, id: entity.id })).entities.slice(1);
  const form = dialog({
    title: entity ? `Edit ${entity.name}` : "Add an entity",
    content: [
      !entity && input("Name", "name", "", { required: true }),
      input("Type", "type", entity?.type, { placeholder: "Such as person or place" }),
      input("Aliases", "aliases", listToText(own ?? []), { placeholder: "With commas between" }),
      textarea("Description", "description", entity?.description, { rows: 3 }),
    ],
    confirm: "Save",
    precious: true,
    async submit(values) {
      const changes = Object.fromEntries(
        Object.entries(values).filter(([name, text]) => text !== initial[name]),
      );
      if ("aliases" in changes) changes.aliases = textToList("Aliases", changes.aliases);
      const written = await write("put_entity", { namespace, name: entity?.name, ...changes });
      tell(
        { created: "Added.", updated: "Saved.", unchanged: "Nothing changed." }[written.outcome],
      );
      go(entityLink(namespace, written.entity.name));
    },
  });
  const initial = valuesOf(form);
}

export function relateDialog(namespace, entity) {
  dialog({
    title: "Add a relation",
    content: [
      input("From", "source_entity", entity.name, { required: true }),
      input("Relation", "relation", "", {
        required: true,
        autofocus: true,
        placeholder: "Such as works_at",
      }),
      input("To", "target_entity", "", { required: true }),
    ],
    confirm: "Add",
    async submit(values) {
      const { memory, outcome, created_entities } = await write("relate", { namespace, ...values });
      if (outcome !== "created") return tell("That relation was stored already.");
      const created = created_entities.length
        ? ` New entities: ${created_entities.join(", ")}.`
        : "";
      tell(`Added.${created}`, () => write("delete", exactly(memory)));
    },
  });
}

export function mergeDialog(namespace, { name, id }) {
  picker({
    title: `Merge ${name} into another entity`,
    explanation:
      "The one that you choose gets its names, memories and relations. You can unmerge them later.",
    query: name,
    async find(query, signal) {
      const { hits } = await call(
        "search_entities",
        { namespace, query, limit: 7, on_degraded: "allow_empty" },
        signal,
      );
      const others = hits.map((hit) => hit.entity).filter((entity) => entity.id !== id);
      return others.map((entity) => [entity.name, [entity.name, h("span.faint", entity.type)]]);
    },
    confirm: "Merge",
    async submit(into) {
      await write("merge_entities", { namespace, name, into });
      tell(`Merged ${name} into ${into}.`, () => write("unmerge_entity", { namespace, name }));
      go(entityLink(namespace, into));
    },
  });
}

export async function unmerge(namespace, name, into) {
  await write("unmerge_entity", { namespace, name });
  tell(`${name} is an entity of its own again.`, () =>
    write("merge_entities", { namespace, name, into }),
  );
}

export async function removeEntity(namespace, { name }) {
  const { memories } = await write("delete_entity", { namespace, name });
  const relations = memories.filter((record) => record.record_kind === "relation").length;
  tell(`Deleted ${name} and ${counted(relations, "relation")}. Its memories stay.`, async () => {
    for (const record of memories) await write("undelete", exactly(record));
  });
  go(link("entities", { ns: namespace }));
}
