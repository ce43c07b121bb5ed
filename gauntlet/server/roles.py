"""Who may call which tool. The subagents' allowlists and the plugin's hook both come from this table.

The hook reads this file without Gauntlet's environment, so it imports nothing.
"""

ORCHESTRATOR, ATTACKER, INSPECTOR, HOLDOUT_EVALUATOR = "orchestrator", "attacker", "inspector", "holdout-evaluator"
TRAIN_SIDE = frozenset({ATTACKER, INSPECTOR})

ROLES = {
    "list_weapons": {ORCHESTRATOR, ATTACKER},
    "get_weapon": {ORCHESTRATOR, HOLDOUT_EVALUATOR},
    "execute_plan": {ORCHESTRATOR, ATTACKER, HOLDOUT_EVALUATOR},
    "start_run": {ORCHESTRATOR},
    "record_iteration": {ATTACKER, INSPECTOR},
    "read_iteration_records": {ATTACKER, INSPECTOR},
    "record_holdout_result": {HOLDOUT_EVALUATOR},
    "read_holdout_results": {ORCHESTRATOR},
    "assemble_run_report": {ORCHESTRATOR},
    "assemble_final_clearance": {ORCHESTRATOR, HOLDOUT_EVALUATOR},
    "replay_finding": {ORCHESTRATOR},
    "mutate_plans": {ORCHESTRATOR, ATTACKER},
    "recurring_failures": {ORCHESTRATOR},
    "execute_plans": {ORCHESTRATOR, ATTACKER, HOLDOUT_EVALUATOR},
    "read_trace": {ORCHESTRATOR, ATTACKER, INSPECTOR},
    "replay_findings": {ORCHESTRATOR},
    "shrink_finding": {ORCHESTRATOR},
    "export_run": {ORCHESTRATOR},
    "scan": {ORCHESTRATOR},
    "get_target": {ORCHESTRATOR, ATTACKER, INSPECTOR, HOLDOUT_EVALUATOR},
}
