"""The data centre's rules, on worked examples."""

import pytest
import torch

from negenv.config.scenarios import ScenarioConfig
from negenv.errors import NegenvError
from negenv.market.data_centre.config import DataCentreConfig, build_data_centres
from negenv.market.data_centre.contracts import Contract, ContractDecoder
from negenv.market.data_centre.ledger import DataCentreState, finish_hour

CPU = torch.device("cpu")
DATA_CENTRE = build_data_centres([DataCentreConfig()], CPU)  # 64 vCPUs and 256 GB, up to 125%


def build_decoder(scenario, resource_names):
    source = ScenarioConfig(scenario=scenario).build_scenario_source()
    return ContractDecoder.from_source(source, resource_names, 25, CPU)


def test_demand_fits_up_to_the_overbooking_limit_of_every_resource():
    demand = torch.tensor([[20.0, 21, 0], [64, 0, 65]])
    assert DATA_CENTRE.can_reserve(torch.tensor([[60.0], [256]]), demand).tolist() == [True, False, False]


def test_violation_probability_rises_with_overbooking():
    probability = DATA_CENTRE.compute_violation_probability(torch.tensor([[0.0, 64, 80, 8], [0, 8, 8, 512]]))
    assert probability.tolist() == pytest.approx([0, 0.01, 0.26, 1])


def test_offer_is_decoded_to_demand_revenue_credit_and_cost():
    decoder = build_decoder("cloud_instance", ["vCPUs", "RAM"])
    offer = torch.tensor([[0.4], [1], [2], [1]])  # 0.5 USD/hour, 4 vCPUs, 32 GB and a credit of 50%
    contract = decoder.decode_contract(offer, instances=torch.tensor([3.0]), term=torch.tensor([2.0]))
    assert contract.demand.tolist() == [[12], [96]]
    amounts = contract.revenue, contract.credit, contract.compute_cost(DATA_CENTRE)
    assert torch.cat(amounts).tolist() == pytest.approx([3, 0.75, 2 * (0.24 + 0.384)])


def test_credit_has_its_default_if_it_is_not_an_issue():
    ones = torch.ones(1)
    contract = build_decoder("cloud_vm", ["Storage"]).decode_contract(torch.ones(5, 1), ones, ones)
    assert (contract.demand.item(), contract.price.item(), contract.credit.item()) == (150, 200, 50)


def test_violation_pays_credits_only_during_the_term():
    contract = Contract(torch.tensor([[32.0], [64]]), *torch.tensor([[2.0], [0.5], [2]]))
    state = DataCentreState.create_empty(torch.ones(1), resource_count=2, max_term=3)
    state = state._replace(ledger=state.ledger.with_contract(contract, torch.tensor([True])))
    hours = []
    for _ in range(3):
        state, utilisation, _, credits = finish_hour(DATA_CENTRE, state, torch.zeros(1))
        hours.append([utilisation[0].item(), credits.item(), state.reputation.item(), state.trend[0].item()])
    expected = [[0.5, 0.5, 0.8, 0.25], [0.5, 0.5, 0.64, 0.125], [0, 0, 0.712, -0.1875]]
    torch.testing.assert_close(hours, expected, rtol=0, atol=1e-6, check_dtype=False)


@pytest.mark.parametrize(
    ("scenario", "resource", "message"),
    [
        ("cloud_instance", "vCPU", "resources.*unknown issue 'vCPU'. Did you mean 'vCPUs'"),
        ("cloud_sla", "Support", "each value of the issue 'Support' should be a number"),
        ("random", "vCPUs", "random scenarios"),
        (["cloud_instance", "cloud_vm"], "vCPUs", "different issues"),
    ],
)
def test_unsuitable_scenario_is_rejected(scenario, resource, message):
    with pytest.raises(NegenvError, match=message):
        build_decoder(scenario, [resource])
