-- The evidence: anchors of the read log, the tree over each journal, and disclosures.

-- The position of the journal entry that anchors a read. A mark, not a cursor, so a read that commits late is not skipped.
alter table reads add anchor bigint;
create index reads_unanchored on reads (tenant, id) where anchor is null;
create index reads_anchored on reads (tenant, anchor) where anchor is not null;

-- The server can mark a read once, and delete it once it is marked. It cannot change what a read says.
grant update (anchor), delete on reads to oml_server;
create policy anchor_once on reads as restrictive for update to oml_server using (anchor is null) with check (anchor is not null);
create policy anchored_only on reads as restrictive for delete to oml_server using (anchor is not null);

-- The roots of the journal's complete subtrees, from 16 entries up. They follow from the journal and never change.
create table subtrees (
  tenant uuid not null,
  level integer not null,
  number bigint not null,
  hash bytea not null,
  primary key (tenant, level, number)
);

-- The disclosure proposals whose side record may still name a subject.
create table disclosures (
  tenant uuid not null,
  proposal uuid not null,
  primary key (tenant, proposal)
);

call fence('subtrees');
call fence('disclosures');

grant select, insert on subtrees to oml_server;
grant select, insert, delete on disclosures to oml_server;
