-- What leaves a cell: the lake, and webhooks.

-- Who may write the lake. Each new holder gets a higher token, which the lake's tables then insist on.
create table lake_lease (
  one boolean primary key default true check (one),
  holder uuid,
  token bigint not null default 0,
  until timestamptz not null default '-infinity'
);
insert into lake_lease default values;

-- The journal positions whose entry, or whose memory, could not be written to the lake.
create table set_aside (
  tenant uuid not null,
  seq bigint not null,
  primary key (tenant, seq)
);

-- How far each webhook has been sent the journal. `until` is a lease while a server sends, and then a pause.
create table deliveries (
  tenant uuid not null,
  id uuid not null,
  seq bigint not null,
  until timestamptz not null default '-infinity',
  failures integer not null default 0,
  fault text,
  primary key (tenant, id)
);
call guard('deliveries', 'id');

call fence('set_aside');
call fence('deliveries');

grant select on set_aside to oml_server;
grant select, insert, update, delete on deliveries to oml_server;

-- Neither can read a wrapped key, or any ciphertext but what a reviewer has promoted.
grant select on refinery_schema_history, site, tenants, heads, journal, outbox, memories to oml_lakewriter, oml_reconciler;
grant select (tenant, memory, sealed) on contents to oml_lakewriter, oml_reconciler;
create policy reviewed_only on contents as restrictive to oml_lakewriter, oml_reconciler using ((
  select m.state = 'promoted' and m.fence >= 0 from memories m where m.id = contents.memory and m.tenant = contents.tenant
));

grant delete on outbox to oml_lakewriter;
grant select, update on lake_lease to oml_lakewriter;
grant select, insert, delete on set_aside to oml_lakewriter;
create policy find_work on outbox for select to oml_lakewriter using (true);
