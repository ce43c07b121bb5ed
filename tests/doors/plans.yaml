# A plan's name starts with the verdict that it, and each of its assertions, must get.
# In the category "random", bodies differ from one execution to the next.

- name: held_bodies
  category: requests
  goal: Each kind of body arrives as it was written.
  weapon_id: mass_assignment
  mutant_of: an_earlier_plan
  steps:
    - id: json
      user: alice
      request:
        method: PUT
        path: /echo
        query: {one: 1, many: [a, "b c"]}
        headers: {X-Tag: marked, X-User: null}
        body: {list: [1, 2.5, true, null], text: "é ✓"}
        timeout_s: 30
    - {id: form, user: alice, request: {method: POST, path: /echo, form: {one: "a&b", many: [1, 2]}}}
    - {id: text, user: alice, request: {method: PATCH, path: /echo, text: plain words}}
    - {id: "null", user: alice, request: {method: POST, path: /echo, body: null}}
    - id: multipart
      user: alice
      request:
        method: POST
        path: /echo
        multipart: {note: hello, file: {content: "a,b", filename: rows.csv, content_type: text/csv}}
  assertions:
    - name: the whole request arrives
      kind: body
      step: json
      expected:
        equals:
          method: PUT
          query: {one: ["1"], many: [a, "b c"]}
          user: null
          tag: marked
          flavour: null
          body: {list: [1, 2.5, true, null], text: "é ✓"}
    - {kind: body, step: form, path: body, expected: {equals: {one: ["a&b"], many: ["1", "2"]}}}
    - {kind: body, step_index: 3, path: body, expected: plain words}
    - {kind: body, step: "null", path: body, expected: null}
    - kind: body
      step: multipart
      path: body
      expected: {equals: {note: [hello], file: [{filename: rows.csv, type: text/csv, content: "a,b"}]}}

- name: held_selectors_and_sessions
  steps:
    - user: alice
      request: {method: GET, path: /catalogue}
      require: 2xx
      extract:
        first: items.0.id
        last: "items[-1].id"
        all: "$.items[*].id"
        version: "header:ETag"
        next: "header:X-Next"
        flavour: "cookie:flavour"
      session_headers: {X-Tag: "tag {first}"}
    - {id: stayed, user: alice, request: {method: GET, path: /moved}}
    - {user: alice, request: {method: GET, path: /moved, follow_redirects: true}, extract: {order: 'regex:order=(\d+)'}}
    - {id: pause, wait_ms: 1}
    - id: link
      user: alice
      request: {method: POST, path: "{next}", body: ["{first}", "{last}", "{all}", "{version}", "{flavour}", "{order}"]}
    - {id: stranger, user: bob, request: {method: GET, path: /echo}}
  assertions:
    - {kind: status_code, step: stayed, expected: 302}
    - {kind: body, step: link, path: body, expected: {equals: [1, 2, [1, 2], v7, ginger, "42"]}}
    - {kind: body, step: link, expected: {contains: {query: {page: ["2"]}, tag: tag 1, flavour: ginger}}}
    - {kind: body, step: stranger, expected: {contains: {user: bob, tag: null, flavour: null}}}

- name: held_matchers
  vars: {title: Blue Sky}
  steps: &catalogue
    - {id: it, user: alice, request: {method: GET, path: /catalogue}}
  assertions:
    - {expected: [404, 2xx]}
    - {kind: header, header: x-count, expected: 2}
    - {kind: body, path: title, expected: "{title}"}
    - {kind: body, path: tags, expected: {equals: [b, a, b]}}
    - {kind: body, path: title, expected: {not: Red Sky}}
    - {kind: body, path: "$.items[*].id", expected: {in: [1, 2]}}
    - {kind: body, path: items.0.price, expected: {min: 12.5, max: 12.5}}
    - {kind: body, path: title, expected: {contains: e S}}
    - {kind: body, path: tags, expected: {contains: a}}
    - {kind: body, path: title, expected: {matches: "^B.*y$"}}
    - {kind: body, path: items, expected: {length: 2}}
    - {kind: body, path: nothing, expected: {exists: true}}
    - {kind: body, path: absent, expected: {exists: false}}
    - {kind: latency, percentile: 99.9, expected: {max: 3600000}}
    - {kind: expression, expr: "steps.it.status == 200 && steps.it.user == 'alice' && steps.it.headers.etag == 'v7'"}
    - {kind: expression, expr: "sum(steps.it.body.items.map(i, i.id)) == 3 && !has(steps.it.body.absent)"}
    - {kind: expression, expr: "min(steps.it.body.items.map(i, i.id)) < max(steps.it.body.items.map(i, i.id))"}
    - {kind: expression, expr: "sort(distinct(steps.it.body.tags)) == ['a', 'b']"}
    - {kind: expression, expr: "split(lowerAscii(steps.it.body.title), ' ') == ['blue', 'sky']"}
    - {kind: expression, expr: "upperAscii(trim(' ' + steps.it.body.title)) == 'BLUE SKY'"}

- name: violated_matchers
  steps: *catalogue
  assertions:
    - {expected: [404, 5xx]}
    - {kind: header, header: ETag, expected: v8}
    - {kind: body, path: tags, expected: {equals: [a, b, b]}}
    - {kind: body, path: title, expected: {not: Blue Sky}}
    - {kind: body, path: "$.items[*].id", expected: {in: [1, 3]}}
    - {kind: body, path: items.0.price, expected: {min: 12.51}}
    - {kind: body, path: items.0.price, expected: {max: 12.49}}
    - {kind: body, path: tags, expected: {contains: c}}
    - {kind: body, path: title, expected: {matches: "^Sky"}}
    - {kind: body, path: items, expected: {length: 3}}
    - {kind: body, path: absent, expected: {exists: true}}
    - {kind: body, path: "cookie:flavour", expected: lemon}
    - {kind: body, path: 'regex:"id": (\d)', expected: 2}
    - {kind: latency, percentile: 50, expected: {max: 0.001}}
    - {kind: expression, expr: "size(steps.it.body.items) == 3"}

# 2^64 + 1, which a float cannot tell from its neighbours.
- name: held_long_integers
  vars: {same: 18446744073709551617}
  steps: &long_integers
    - {id: read, user: alice, request: {method: GET, path: /catalogue}, extract: {big: big}}
    - id: sent
      user: alice
      request:
        method: POST
        path: /echo
        query: {n: "{big}"}
        body: {written: 18446744073709551617, extracted: "{big}", negative: -18446744073709551617}
    - id: pair
      race:
        - {user: alice, request: {method: POST, path: /echo, body: 18446744073709551617}}
        - {user: alice, request: {method: POST, path: /echo, body: 18446744073709551618}}
  rounds: 1
  assertions:
    - {kind: body, step: read, path: big, expected: 18446744073709551617}
    - {kind: body, step: read, path: big, expected: {not: 18446744073709551618}}
    - {kind: body, step: sent, path: body.written, expected: "{same}"}
    - {kind: body, step: sent, path: body.extracted, expected: {min: 18446744073709551617, max: 18446744073709551617}}
    - {kind: body, step: sent, path: body.negative, expected: -18446744073709551617}
    - {kind: body, step: sent, path: query.n.0, expected: "18446744073709551617"}
    - {kind: distinct, step: pair, path: body}
    - {kind: count, step: pair, where: {path: body, expected: 18446744073709551618}, expected: 1}
    - {kind: expression, expr: steps.read.body.big == vars.same}

- name: violated_long_integers
  vars: {next: 18446744073709551618}
  steps: *long_integers
  rounds: 1
  assertions:
    - {kind: body, step: read, path: big, expected: 18446744073709551618}
    - {kind: body, step: read, path: "$.big", expected: {in: [18446744073709551616, 18446744073709551618]}}
    - {kind: body, step: sent, path: body.written, expected: {min: 18446744073709551618}}
    - {kind: body, step: sent, path: query.n.0, expected: {max: 18446744073709551616}}
    - {kind: body, step: sent, path: body, expected: {contains: {extracted: "{next}"}}}

- name: violated_long_integers_in_an_expression
  vars: {next: 18446744073709551618}
  steps: *catalogue
  assertions:
    - {kind: expression, expr: steps.it.body.big == vars.next}

- name: held_templates
  category: random
  vars: {field: colour, amount: 5}
  rounds: 2
  steps:
    - id: copies
      race:
        - user: alice
          copies: 2
          request:
            method: POST
            path: /echo
            body:
              unique: "{$unique}"
              shared: "{$round_uuid}"
              own: "{$uuid}"
              forms:
                - "{$unique_lower} {$unique_lower_3} {$unique_lower_4} {$unique_lower_5} {$unique_lower_6} {$unique_lower_7}"
                - "{$unique_upper} {$unique_upper_3} {$unique_upper_4} {$unique_upper_5} {$unique_upper_6} {$unique_upper_7}"
                - "{$unique_number} {$unique_number_3} {$unique_number_4} {$unique_number_5} {$unique_number_6} {$unique_number_7}"
              day: "{$unique_month}-05"
              round: "{$round}"
              copy: "{$copy}"
              user: "{$user}"
              origin: "{$origin}"
              "{field}": "{amount}"
              escaped: '\{amount}'
  assertions:
    - {kind: body, path: body, expected: {contains: {unique: "{$unique}", shared: "{$round_uuid}", round: "{$round}"}}}
    - {kind: body, path: body, expected: {contains: {user: alice, colour: 5, escaped: '\{amount}'}}}
    - {kind: body, path: body.origin, expected: {matches: '^http://127.0.0.1:\d+$'}}
    - {kind: body, path: body.forms.1, expected: {matches: '^([A-Z]{3})[A-Z]{5} \1 \1. \1.{2} \1.{3} \1.{4}$'}}
    - {kind: body, path: body.copy, expected: [0, 1]}
    - {kind: distinct, path: body.copy}
    - {kind: distinct, path: body.own}

- name: held_setup_and_cleanup
  rounds: 3
  setup:
    - {user: alice, request: {method: POST, path: /echo, body: "{$unique}"}, require: 200, extract: {key: body}}
  steps:
    - {user: alice, request: {method: POST, path: "/counter/{key}"}}
  cleanup:
    - {user: alice, request: {method: DELETE, path: "/counter/{key}"}}
  assertions:
    - {kind: body, path: count, expected: 1}

- name: held_syncs
  rounds: 2
  steps:
    - {id: auto, sync: auto, race: &two [{user: alice, copies: 2, request: {method: POST, path: /echo, body: 1}}]}
    - {id: last_byte, sync: last_byte, race: *two}
    - {id: single_packet, sync: single_packet, race: *two}
    - {id: none, sync: none, race: *two}
    - {id: staggered, stagger_ms: [0, 2], race: *two}
    - {id: spread, stagger_ms: auto, race: *two}
  assertions:
    - {kind: body, step: auto, path: body, expected: 1}
    - {kind: body, step: last_byte, path: body, expected: 1}
    - {kind: body, step: single_packet, path: protocol, expected: h2}
    - {kind: count, step: none, where: {status: 200}, expected: 2}
    - {kind: count, step: staggered, expected: 2}

- name: held_lanes
  rounds: 2
  steps:
    - id: all
      race:
        - id: long
          copies: 2
          delay_ms: 1
          stranger: true
          steps:
            - user: alice
              request: {method: GET, path: /catalogue}
              require: 200
              extract: {title: title}
              session_headers: {X-Tag: from a lane}
            - {id: racer, barrier: true, user: alice, request: {method: POST, path: /echo, body: "{title}"}}
        - id: short
          user: bob
          barrier: true
          delay_ms: 2
          stranger: false
          request: {method: POST, path: /echo, body: left behind}
          require: 200
          extract: {left: body}
          session_headers: {X-Tag: from a request}
    - {id: after, user: bob, request: {method: POST, path: /echo, body: "{left}"}}
  assertions:
    - {kind: count, step: all, expected: 5}
    - {kind: count, step: long, where: {path: items}, expected: 2}
    - {kind: body, step: racer, expected: {contains: {body: Blue Sky, tag: from a lane}}}
    - {kind: distinct, step: all, path: user, where: {path: user, expected: bob}}
    - {kind: body, step: after, expected: {contains: {body: left behind, tag: from a request}}}

- name: violated_race
  rounds: 3
  steps: &careless
    - id: racers
      race:
        - {user: alice, copies: 2, request: {method: POST, path: "/careless_counter/{$unique}", body: {by: 1}}}
    - {id: after, user: alice, request: {method: GET, path: "/counter/{$unique}"}, require: 200}
  assertions:
    - {kind: body, step: after, path: count, expected: 2}
    - {kind: count, step: racers, where: {status: 200}, expected: 1}
    - {kind: distinct, step: racers, path: counted}

- name: violated_serializable
  rounds: 3
  steps: *careless
  assertions:
    - {kind: serializable}

- name: held_serializable
  rounds: 2
  steps:
    - race:
        - {user: alice, copies: 2, request: {method: POST, path: "/seat/{$unique}", query: {else: 422}}}
    - {user: alice, request: {method: GET, path: "/counter/{$unique}"}, require: 200}
    - {user: alice, request: {method: GET, path: /catalogue}}
  assertions:
    - {kind: serializable, aborts: [422], ignore: [title], paged: [items], contested: false, observe: [won]}

- name: held_interleaving
  steps: &turns
    - id: turns
      max_orders: 10
      interleave:
        - steps:
            - {user: alice, request: {method: POST, path: "/counter/{$unique}"}}
            - {id: look, user: alice, request: {method: GET, path: "/counter/{$unique}"}}
        - {user: bob, request: {method: POST, path: "/counter/{$unique}"}}
    - {id: after, user: alice, request: {method: GET, path: "/counter/{$unique}"}}
  assertions:
    - {kind: body, step: after, path: count, expected: 2}

- name: violated_interleaving
  steps: *turns
  assertions:
    - {kind: body, step: look, path: count, expected: 1}

- name: held_closed_stress
  category: random
  setup:
    - {user: alice, request: {method: POST, path: /echo, body: "{$unique}"}, extract: {key: body}}
  steps:
    - id: load
      stress:
        workers: 3
        iterations: 12
        steps:
          - {id: add, user: alice, request: {method: POST, path: "/counter/{key}"}, require: 200}
          - {wait_ms: 1}
          - {id: numbered, user: bob, request: {method: POST, path: /echo, body: "{$iteration}"}}
    - {id: after, user: alice, request: {method: GET, path: "/counter/{key}"}}
  assertions:
    - {step: load, expected: 200}
    - {kind: distinct, step: numbered, path: body}
    - {kind: count, step: load, expected: 24}
    - {kind: expression, expr: "steps.after.body.count == size(steps.add.filter(a, a.status == 200))"}

- name: held_timed_stress
  steps:
    - stress: {workers: 1, duration_s: 0.5, steps: [{user: alice, request: {method: GET, path: /page}}, {wait_ms: 100}]}
  assertions:
    - {kind: header, header: Content-Type, expected: {contains: html}}

- name: held_open_stress
  steps:
    - stress: {rate: 200, iterations: 10, steps: [{user: alice, request: {method: GET, path: /status/204}}]}
  assertions:
    - {expected: 204}
    - {kind: latency, percentile: 95, expected: {max: 3600000}}

- name: violated_stress_in_two_processes
  steps:
    - stress:
        processes: 2
        workers: 2
        iterations: 8
        steps: [{user: alice, request: {method: POST, path: /echo, body: 18446744073709551617}}]
  assertions:
    - {expected: 201}
    - {kind: body, path: body, expected: 18446744073709551618}
    - {kind: count, where: {path: body, expected: 18446744073709551617}, expected: {not: 8}}
    - {kind: distinct, path: body}

- name: inconclusive_requirement
  steps:
    - {user: alice, request: {method: GET, path: /status/404}, require: 200}
    - {id: never, user: alice, request: {method: GET, path: /page}}
  assertions:
    - {step: never, expected: 200}

- name: held_polls_conditions_and_bytes
  steps:
    - {id: sign, let: {key: "{$unique}", digest: {expr: "sha256('abc')"}}}
    - user: alice
      request: {method: POST, path: "/counter/{key}"}
      until: {status: 200, path: count, expected: 3, timeout_s: 30, every_ms: 1}
    - race:
        - {user: "u{$copy}", copies: 2, request: {method: GET, path: "/counter/{key}"}, when: "true", until: {status: 200}}
        - steps:
            - {let: {tag: lane}}
            - {user: bob, request: {method: GET, path: /page}, when: "vars.tag == 'lane'", until: {path: "regex:order"}}
    - {id: bytes, user: alice, request: {method: POST, path: /echo, base64: aGk=, query: {sum: "{digest}"}}, when: has(vars.key)}
    - {id: part, user: alice, request: {method: POST, path: /echo, multipart: {a: {base64: aGk=, filename: a.bin}}}}
    - {id: stream, user: alice, request: {method: GET, path: /events, read_for_ms: 300}}
    - {user: alice, request: {method: GET, path: /events, hang_up_ms: 5}}
  assertions:
    - {kind: body, step: bytes, path: body, expected: hi}
    - {kind: body, step: bytes, path: "query.sum.0 | regex:^(.{8})", expected: ba7816bf}
    - {kind: body, step: part, path: body.a.0.content, expected: hi}
    - {kind: body, step: stream, expected: {equals: [{event: message, data: {word: ping}, id: "1"}]}}
