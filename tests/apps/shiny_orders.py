"""A Shiny application, whose button says that it is working until a late result has come over a WebSocket."""

import asyncio

from shiny import App, reactive, render, ui

ORDERS = {"서울": 120, "부산": 83, "대구": 41}

page = ui.page_fluid(
    ui.input_selectize("branches", "지점", list(ORDERS), selected="서울", multiple=True),
    ui.input_task_button("count", "집계"),
    ui.output_text("total"),
)


def server(input, output, session):
    @render.text
    @reactive.event(input.count)
    async def total():
        await asyncio.sleep(2)
        return f"주문 {sum(ORDERS[branch] for branch in input.branches())}건"


app = App(page, server)
