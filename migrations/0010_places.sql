-- What the planner knows of a place. NULL leaves a fact to be derived from the name and tags.
ALTER TABLE product
    ADD COLUMN popularity double precision CHECK (popularity >= 0 AND popularity < 'Infinity'),
    ADD COLUMN plannable boolean,
    ADD COLUMN place_kind text,
    ADD COLUMN indoors boolean,
    ADD COLUMN effort text CHECK (effort IN ('low', 'medium', 'high')),
    ADD COLUMN seasons text[] CHECK (seasons <@ '{spring,summer,autumn,winter}'),
    ADD COLUMN times_of_day text[] CHECK (times_of_day <@ '{morning,afternoon,evening}'),
    ADD COLUMN suits text[] CHECK (suits <@ '{children,families,seniors,couples,friends,solo}');
