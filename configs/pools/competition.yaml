description: The ANAC winners of 2010 to 2019, and eight ANL 2026 finalists. They run only in NegMAS mechanisms.
# `python -m benchmarks.competition install DIRECTORY` installs them.
opponents:
  # Machine-assisted ports of the Java agents, which may behave differently from the originals.
  - {name: AgentK, agent: "negmas:negmas_genius_agents.AgentK"}
  - {name: HardHeaded, agent: "negmas:negmas_genius_agents.HardHeaded"}
  - {name: CUHKAgent, agent: "negmas:negmas_genius_agents.CUHKAgent"}
  - {name: TheFawkes, agent: "negmas:negmas_genius_agents.TheFawkes"}
  - {name: AgentM, agent: "negmas:negmas_genius_agents.AgentM"}
  - {name: Atlas3, agent: "negmas:negmas_genius_agents.Atlas3"}
  - {name: Caduceus, agent: "negmas:negmas_genius_agents.Caduceus"}
  - {name: PonPokoAgent, agent: "negmas:negmas_genius_agents.PonPokoAgent"}
  - {name: AgreeableAgent2018, agent: "negmas:negmas_genius_agents.AgreeableAgent2018"}
  - {name: AgentGG, agent: "negmas:negmas_genius_agents.AgentGG"}
  # The entrants' own code.
  - {name: Snake, agent: "negmas:anl_agents.anl2026.team_20829.MAIN_AGENT"}
  - {name: WhaleNegotiator, agent: "negmas:anl_agents.anl2026.team_21350.MAIN_AGENT"}
  - {name: Badiron, agent: "negmas:anl_agents.anl2026.team_21565.MAIN_AGENT"}
  - {name: AgentNexus, agent: "negmas:anl_agents.anl2026.team_21639.MAIN_AGENT"}
  - {name: Hallucinators, agent: "negmas:anl_agents.anl2026.team_21676.MAIN_AGENT"}
  - {name: AnchorNegotiator, agent: "negmas:anl_agents.anl2026.team_21786.MAIN_AGENT"}
  - {name: StaBornNeg, agent: "negmas:anl_agents.anl2026.team_22146.MAIN_AGENT"}
  - {name: SBDANL, agent: "negmas:anl_agents.anl2026.team_22290.MAIN_AGENT"}
