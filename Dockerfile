FROM python:3.13.5-slim-bookworm AS build
WORKDIR /src
COPY requirements.txt .
RUN python -m venv /opt/pricerung \
    && /opt/pricerung/bin/pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md ./
COPY app app
COPY migrations migrations
RUN /opt/pricerung/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13.5-slim-bookworm
COPY --from=build /opt/pricerung /opt/pricerung
RUN useradd --uid 10001 --create-home pricerung && install -d -o pricerung /data
USER 10001
WORKDIR /data
ENV PATH=/opt/pricerung/bin:$PATH \
    NUMBA_CACHE_DIR=/home/pricerung/kernels \
    PRICERUNG_DATABASE_URL=sqlite:////data/pricerung.db
# Compile the kernels now. numba compiles them again on a different kind of processor.
RUN python -c "from pricerung.service.demo import rehearse; rehearse()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["pricerung"]
CMD ["serve", "--host", "0.0.0.0"]
