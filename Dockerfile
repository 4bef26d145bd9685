FROM python:3.11-slim AS build
RUN python -m venv /opt/perdure
WORKDIR /src
COPY . .
ARG EXTRAS=charts,analysis,mysql,otel,s3
RUN /opt/perdure/bin/pip install --no-cache-dir -c requirements.lock ".[$EXTRAS]"

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 perdure
COPY --from=build /opt/perdure /opt/perdure
ENV PATH=/opt/perdure/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/perdure
EXPOSE 8000
# This host is refused until an API key exists. Run the image once with: perdure keys create NAME --role operator
CMD ["perdure", "serve", "--host", "0.0.0.0"]
