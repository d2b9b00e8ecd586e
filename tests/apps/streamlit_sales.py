"""A Streamlit dashboard, whose every reply comes over a WebSocket."""

import time

import streamlit as st

MONTHLY_SALES = {"서울": 1200, "부산": 830, "대구": 410}

st.title("지점 매출")
branch = st.sidebar.selectbox("지점", list(MONTHLY_SALES))
months = st.sidebar.slider("개월 수", 1, 12, 1)
summary, table = st.tabs(["요약", "표"])
summary.write(f"{branch} {months}개월 매출: {MONTHLY_SALES[branch] * months}만 원")
if summary.button("내년 예측"):
    with summary, st.spinner("계산 중"):
        time.sleep(2)
    summary.success(f"{branch} 예측: {MONTHLY_SALES[branch] * 13}만 원")
table.dataframe([{"지점": name, "월 매출": amount} for name, amount in MONTHLY_SALES.items()])
