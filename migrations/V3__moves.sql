-- Moves, markers and failover.

-- While a tenant is being sent: the side state that has changed, until the target has it.
create table changes (
    tenant uuid not null,
    number bigint generated always as identity,
    relation text not null,
    id uuid not null,
    primary key (tenant, number)
);

-- The journal entries whose marker is not known to be in the object store yet.
create table unmarked (
    tenant uuid not null,
    seq bigint not null,
    primary key (tenant, seq)
);

call fence('changes');
call fence('unmarked');
grant select, insert, delete on changes, unmarked to oml_server;

-- How many failovers of its cell this database knows of, and whether it lost the last.
create table site (
    one boolean primary key default true check (one),
    generation bigint not null default 0,
    lost boolean not null default false
);
insert into site default values;
grant select, update on site to oml_server;

do $$
begin
    grant execute on function pg_promote to oml_server;
exception when insufficient_privilege then
    null; -- A managed service promotes with its own tools.
end $$;

-- Reads and leases are written without the head's lock. They share this lock instead, and a change of tenure takes it
-- alone, so it waits for those under way and all later ones see it.
create function guard_side_state() returns trigger language plpgsql as $$
declare
    whose uuid;
    state text;
begin
    select tenant into whose from changed limit 1;
    if found then
        perform pg_advisory_xact_lock_shared(uuid_hash_extended(whose, 0));
        select tenure into state from heads where tenant = whose;
        if state = 'sending' then
            execute format(
                'insert into changes (tenant, relation, id) select tenant, %L, %I from changed', tg_table_name, tg_argv[0]
            );
        elsif state = 'frozen' or state = 'gone' and tg_op <> 'DELETE' then
            raise exception 'this cell does not own the tenant' using errcode = 'OM421';
        end if;
    end if;
    return null;
end $$;

-- `id` is the column by which a move carries the table's rows.
create procedure guard(relation regclass, id name) language plpgsql as $$
declare
    act text;
    age text;
begin
    for act, age in values ('insert', 'new'), ('update', 'new'), ('delete', 'old') loop
        execute format(
            'create trigger guard_%s after %1$s on %s referencing %s table as changed
             for each statement execute function guard_side_state(%L)',
            act, relation, age, id
        );
    end loop;
end $$;

call guard('contents', 'memory');
call guard('notes', 'memory');
call guard('files', 'id');
call guard('extracts', 'file');
call guard('names', 'id');
call guard('asides', 'id');
call guard('disclosures', 'proposal');
call guard('serves', 'id');
call guard('replays', 'id');
call guard('reads', 'id');

-- A new lease takes over the row of one that ran out, under a new id. Triggers fire by name, so the old id comes first.
create trigger guard_replace after update on serves referencing old table as changed
    for each statement execute function guard_side_state('id');

-- Deletes rows that the server's role otherwise cannot, of a tenant that does not live here: those under some ids or,
-- with none, all. So a journal can go whole, which the witness would notice, but never in part.
create function discard(relation regclass, id name, ids uuid[]) returns void
language plpgsql security definer as $$
declare
    whose uuid := current_setting('oml.tenant')::uuid;
begin
    if relation = 'heads'::regclass
        or not exists (select from heads where tenant = whose and tenure in ('arriving', 'gone'))
    then
        raise exception 'the tenant lives in this cell' using errcode = 'insufficient_privilege';
    elsif id is null then
        execute format('delete from %s where tenant = $1', relation) using whose;
    else
        execute format('delete from %s where tenant = $1 and %I = any($2)', relation, id) using whose, ids;
    end if;
end $$;

do $$
begin
    -- Named last, so that a caller's temporary table cannot stand in for `heads`.
    execute format('alter function discard set search_path = %I, pg_temp', current_schema);
end $$;
revoke execute on function discard from public;
grant execute on function discard to oml_server;

-- The heads of the tenants after one, each read under its own row security.
create function roll(after uuid, most bigint) returns setof heads language plpgsql as $$
declare
    whose uuid;
begin
    for whose in select id from tenants where id > after order by id limit most loop
        perform set_config('oml.tenant', whose::text, true);
        return query select * from heads where tenant = whose;
    end loop;
end $$;
