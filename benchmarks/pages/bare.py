"""The baselines: an empty Streamlit page or, by the query, one with a 12-node agraph, a menu, a grid or a chart."""

import streamlit as st

if "graph" in st.query_params:
    from streamlit_agraph import Config, Edge, Node, agraph

    nodes = [Node(f"n{at}", label=f"Node {at}", x=at % 4 * 150, y=at // 4 * 120, shape="box") for at in range(12)]
    edges = [Edge(f"n{at}", f"n{at + 1}") for at in range(11)]
    st.text(f"Clicked {agraph(nodes, edges, Config(width=900, height=600, physics=False))}")
elif st.query_params:
    rows = [{f"Column {column}": row * column for column in range(8)} for row in range(25)]
    if "menu" in st.query_params:
        st.navigation(
            [st.Page(lambda: st.text("Empty"), title=f"Page {n}", url_path=f"page{n}") for n in range(14)]
        ).run()
    if "chart" in st.query_params:
        st.plotly_chart({"data": [{"x": list(range(25)), "y": list(range(25)), "mode": "markers"}]})
    if "grid" in st.query_params:
        st.dataframe(rows)
else:
    st.text("Empty")
