-- A cell's schema. Every table of tenants' data has a `tenant` column, under forced row security.
--
-- Statements are planned once, often while a table is still empty. So that the planner cannot choose badly, a table
-- has at most one full index that starts with `tenant`; any other is partial, or starts with its own selective column.

create extension if not exists vector;

-- One role for each process. A login is given to a process by making it a member.
do $$
declare
  name text;
begin
  foreach name in array array['oml_server', 'oml_indexer', 'oml_lakewriter', 'oml_reconciler'] loop
    begin
      if not exists (select from pg_roles where rolname = name) then
        execute format('create role %I nologin', name);
      end if;
    exception when duplicate_object or unique_violation then
      null; -- Roles belong to the whole cluster, and another cell was first.
    end;
  end loop;
end $$;

-- The journal ------------------------------------------------------------------------------------------------------

-- Locking this row orders a tenant's writers, across replicas.
create table heads (
  tenant uuid primary key,
  epoch bigint not null,
  tenure text not null,
    -- How far a move has come.
    transit text,
    -- The incarnation of the database in which the tenant's markers were last found to be applied.
    vouched text,
  seq bigint not null default 0,
  hash bytea not null default decode(repeat('00', 32), 'hex'),
  at timestamptz not null default 'epoch',
  key_generation integer not null,
  directory_seq bigint not null default 0
) with (fillfactor = 20);

create table journal (
  tenant uuid not null,
  seq bigint not null check (seq > 0),
  event text not null,
  signature bytea not null,
  primary key (tenant, seq)
);

create function refuse_change() returns trigger language plpgsql as $$
begin
    if tg_op = 'DELETE' and exists (
        select from heads where tenant::text = current_setting('oml.tenant', true) and tenure = 'gone'
    ) then
        return null;
    end if;
    raise exception 'the journal is append-only' using errcode = 'insufficient_privilege';
end $$;

create trigger append_only before update or delete or truncate on journal
  for each statement execute function refuse_change();

-- A row for each commit that the lake has yet to take.
create table outbox (
  tenant uuid not null,
  first_seq bigint not null,
  last_seq bigint not null,
  at timestamptz not null default now(),
  primary key (tenant, first_seq)
);

-- Projections: from the journal alone. `record` is the domain's own; the other columns are what queries need of it. --

create table directory (
  tenant uuid not null,
  id text collate "C" not null,
  seq bigint not null,
  record text not null,
  primary key (id, tenant)
);
create index on directory (tenant, seq);

create table memories (
  tenant uuid not null,
  id uuid not null,
  seq bigint not null,
  written_at timestamptz not null,
  held_seq bigint not null,
  held_at timestamptz not null,
  fence bigint not null,
  author uuid not null,
  supersedes uuid,
  shelved boolean not null,
  working boolean not null,
  workarea text collate "C" not null,
  state text collate "C" not null,
  retention text collate "C",
  record text not null,
  parents uuid[] not null,
  primary key (id, tenant)
);
-- Every row is in this one. Only a statement that repeats its condition can use it.
create index memories_all on memories (tenant, seq) where seq > 0;
create index memories_simulated on memories (tenant, fence) where fence > 0;
create index memories_retained on memories (retention, workarea, tenant, written_at) where retention is not null and state <> 'erased';
create index memories_queue on memories (workarea, tenant, working, held_seq) where state = 'held';
create index memories_promoted on memories (workarea, tenant, seq) where state = 'promoted';
create index memories_unserved on memories (author, tenant, state, working, seq) where not shelved;
create index memories_corrections on memories (supersedes) where state = 'held' and supersedes is not null;

-- `derives_from`, read the other way.
create table descents (
  tenant uuid not null,
  parent uuid not null,
  child uuid not null,
  primary key (tenant, parent, child)
);

-- Ratified edges, read the other way.
create table edges (
  tenant uuid not null,
  target uuid not null,
  source uuid not null,
  primary key (tenant, target, source)
);

-- The memories that cite a file and are not erased, by the position at which they were written.
create table citations (
  tenant uuid not null,
  file uuid not null,
  seq bigint not null,
  memory uuid not null,
  primary key (tenant, file, seq)
);

create table proposals (
  tenant uuid not null,
  id uuid not null,
  seq bigint not null,
  pending boolean not null,
  memory uuid,
  record text not null,
  primary key (id, tenant)
);
create index on proposals (tenant, seq) where pending;
create index on proposals (memory) where pending;

create table erasures (
  tenant uuid not null,
  id uuid not null,
  open boolean not null,
  record text not null,
  primary key (id, tenant)
);
create index on erasures (tenant) where open;

-- Side state: from nothing else ------------------------------------------------------------------------------------

create table tenant_keys (
  tenant uuid not null,
  generation integer not null,
  tenant_key bytea not null,
  index_key bytea not null,
  primary key (tenant, generation)
);

create table contents (
  tenant uuid not null,
  memory uuid not null,
  wrapped_key bytea not null,
  sealed bytea not null,
  primary key (tenant, memory)
);
-- Ciphertext does not compress.
alter table contents alter sealed set storage external;

create table notes (
  tenant uuid not null,
  memory uuid not null,
  seq bigint not null,
  sealed bytea not null,
  primary key (tenant, memory, seq)
);

create table names (
  tenant uuid not null,
  id uuid not null,
  seq bigint not null,
  is_principal boolean not null,
  sealed bytea,
  primary key (id, tenant)
);
create index on names (tenant, seq);

-- Under the tenant key: what an erasure or a disclosure was asked for.
create table asides (
  tenant uuid not null,
  id uuid not null,
  sealed bytea not null,
  primary key (tenant, id)
);

-- One row for each object. It is `open` while its uploader may cite it, and `doomed` until its object is deleted.
create table files (
  tenant uuid not null,
  id uuid not null,
  created_at timestamptz not null default now(),
  open boolean not null default true,
  doomed boolean not null default false,
  uploader uuid,
  subject bigint not null default 0,
  digest uuid,
  wrapped_key bytea,
  sealed bytea,
  primary key (id, tenant)
);
create index on files (digest);
create index on files (tenant, created_at) where open;
create index on files (tenant) where doomed;

create table extracts (
  tenant uuid not null,
  file uuid not null,
  sealed bytea not null,
  primary key (tenant, file)
);
alter table extracts alter sealed set storage external;

-- The read log. Ids are ordered by time.
create table reads (
  tenant uuid not null,
  id uuid not null,
  at timestamptz not null,
  key uuid not null,
  principal uuid not null,
  path text not null,
  memories uuid[] not null,
  primary key (tenant, id)
);

create table serves (
  tenant uuid not null,
  id uuid not null,
  memory uuid not null,
  reviewer uuid not null,
  round bigint not null,
  expires_at timestamptz not null,
  shown uuid[] not null default '{}',
  fetched uuid[] not null default '{}',
  used boolean not null default false,
    -- Whether its reviewer can have been told of it.
    sent boolean not null default false,
  primary key (id, tenant)
);
-- A memory has one lease at a time.
create unique index serves_live on serves (memory, tenant) where not used;
create index on serves (expires_at, tenant);
create index on serves (tenant) where not sent;

create table replays (
  tenant uuid not null,
  id uuid not null,
  request uuid not null,
  at timestamptz not null,
  receipts text not null,
  primary key (id, tenant)
);
create index on replays (at, tenant);

-- Indexes: from surviving content. Words and values appear only as keyed hashes. ------------------------------------

create table labels (
  tenant uuid not null,
  memory uuid not null,
  subject bigint not null,
  fingerprint uuid not null,
  chain uuid,
  primary key (memory, tenant)
);
create index on labels (fingerprint);
create index on labels (subject) where subject <> 0;
create index on labels (chain) where chain is not null;

-- How many claims await review. Counting `memories` would walk the dead rows of all that was reviewed since a vacuum.
create table tallies (
  tenant uuid not null,
  -- 0 for none, and -1 for the sum over all others.
  subject bigint not null,
  author uuid not null,
  workarea text collate "C" not null,
  fence bigint not null,
  held bigint not null,
  primary key (tenant, subject, author, workarea, fence)
) with (fillfactor = 50);

-- Servers search in memory, and follow these tables by version. Whoever changes one of them first raises the version
-- here, so versions commit in order. A rebuild or a move makes a new row, and so a new era.
create table editions (
  tenant uuid primary key,
  era uuid not null default gen_random_uuid(),
  version bigint not null default 1
) with (fillfactor = 20);

-- A memory in the search index. `doc` is the journal position at which it was written.
create table documents (
  tenant uuid not null,
  -- The last in which it, or a passage of it, changed.
  version bigint not null,
  doc bigint not null,
  memory uuid not null,
  fence bigint not null,
  subject bigint not null,
  thread bigint not null,
  speaker bigint not null,
  promoted_seq bigint not null,
  served_from timestamptz not null,
  served_until timestamptz,
  valid_from timestamptz,
  valid_until timestamptz,
  occurred_at timestamptz not null,
  passages integer not null,
  steering boolean not null,
  asks boolean not null,
  negated boolean not null,
  workarea text collate "C" not null,
  facets bytea not null,
  statement bytea,
  primary key (doc, tenant)
);
create index documents_steering on documents (workarea, tenant, subject) where steering;
create index documents_common on documents (workarea, tenant, version, doc) where subject = 0;
create index documents_personal on documents (workarea, tenant, version, doc) where subject <> 0;
create index documents_subject on documents (subject, tenant, version, doc) where subject <> 0 and version > 0;

-- The documents that have been taken out. A rebuild or a move empties it.
create table departures (
  tenant uuid not null,
  version bigint not null,
  doc bigint not null,
  primary key (tenant, version, doc)
);

-- The server adds a passage when it promotes; the indexer fills in the vector.
create table passages (
  tenant uuid not null,
  doc bigint not null,
  passage integer not null,
  attachment integer,
  -- Its number within its text, its start and end, and those of each heading.
  place bytea not null,
  terms bytea not null,
  space bigint not null default 0,
  embedding halfvec,
  primary key (doc, tenant, passage)
);
alter table passages alter terms set storage main, alter embedding set storage main;
create index passages_by_space on passages (space, tenant, doc, passage) where space >= 0;

-- Every embedder that has run here, and 0 for none. The one that an indexer chose last is the one to embed with.
create table vector_spaces (
  id bigint primary key,
  -- For operators to read.
  fingerprint text not null,
  chosen_at timestamptz not null default '-infinity'
);
insert into vector_spaces values (0, 'none', 'epoch');

-- Access ------------------------------------------------------------------------------------------------------------

-- `coalesce` makes the policy a check and not an index condition. As one, it would tempt the planner to walk all of a
-- tenant's rows where a statement names a few.
create procedure fence(relation regclass) language plpgsql as $$
begin
  execute format('alter table %s enable row level security, force row level security', relation);
  execute format(
    $policy$create policy own_tenant on %s
      using (coalesce(tenant = (select nullif(current_setting('oml.tenant', true), '')::uuid), false))$policy$,
    relation
  );
end $$;

do $$
declare
  name text;
begin
  for name in select table_name from information_schema.columns where table_schema = current_schema and column_name = 'tenant' loop
    call fence(name::regclass);
  end loop;
end $$;

-- Which tenants there are, for work that goes round them all. It holds nothing else, so it is not fenced.
create table tenants (id uuid primary key);

grant select on refinery_schema_history, tenants, vector_spaces to oml_server, oml_indexer;
grant insert on vector_spaces to oml_server, oml_indexer;

grant select, insert on tenants, journal, outbox, reads to oml_server;
grant select, insert, update on heads, names, asides to oml_server;
grant select, insert, update, delete on
  directory, memories, descents, edges, citations, proposals, erasures, labels, tallies, editions, documents, departures,
  passages, tenant_keys, contents, notes, files, extracts, serves, replays
  to oml_server;

grant select on tenant_keys, contents, extracts, citations, editions, passages to oml_indexer;
grant select (ctid, tenant, doc, memory) on documents to oml_indexer;
grant select (tenant, id, shelved) on memories to oml_indexer;
grant update (space, embedding) on passages to oml_indexer;
grant update (version) on editions, documents to oml_indexer;
grant update (chosen_at) on vector_spaces to oml_indexer;
create policy find_work on passages for select to oml_indexer 
  using (space <> (select id from vector_spaces order by chosen_at desc limit 1));
create policy promoted_only on contents as restrictive to oml_indexer
  using ((select m.shelved from memories m where m.id = contents.memory and m.tenant = contents.tenant));
create policy promoted_only on extracts as restrictive to oml_indexer using (exists (
  select from citations c, memories m
  where c.tenant = extracts.tenant and c.file = extracts.file and m.id = c.memory and m.tenant = c.tenant and m.shelved
));
